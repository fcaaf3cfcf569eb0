// Turns what an entry says of its arguments into their records.

#include <algorithm>
#include <stdexcept>

#include "tensan/contracts/generator/table.h"

namespace tensan::contracts::generator {
namespace {

Element parse_element(const std::string& text) {
  const size_t place = text.empty() ? std::string::npos : std::string_view("TRXHIL").find(text[0]);
  if (place == std::string::npos)
    throw std::runtime_error("expected T, R, X, H, I or L, got '" + text + "'");
  return static_cast<Element>(place);
}

// "[m, n]" is short for "matrix(m, n)", and "[n]" for "vector(n)".
std::string parse_shape(const std::string& text) {
  if (!text.starts_with('[')) return text;
  if (!text.ends_with(']')) throw std::runtime_error("'" + text + "' has no closing bracket");
  int depth = 0;
  const bool has_columns = std::ranges::any_of(text, [&](char letter) {
    depth += (letter == '(' ? 1 : 0) - (letter == ')' ? 1 : 0);
    return letter == ',' && depth == 0;
  });
  return (has_columns ? "matrix(" : "vector(") + text.substr(1, text.size() - 2) + ")";
}

uint8_t find_argument(const Entry& entry, std::string_view name) {
  const auto found = std::ranges::find(entry.arguments, name,
                                       [](const Argument& each) { return each.name.view(); });
  if (found == entry.arguments.end())
    throw std::runtime_error("there is no argument '" + std::string(name) + "'");
  return static_cast<uint8_t>(found - entry.arguments.begin());
}

void interpret_kind(Entry& entry, size_t index) {
  Argument& argument = entry.arguments[index];
  const std::string_view name = argument.name.view();
  const bool follows_array = index > 0 && entry.arguments[index - 1].is_array();
  std::string rest = entry.descriptions[index].kind;
  const std::string word = take_word(rest);
  argument.element = Element::kInteger;
  if (follows_array && (name.starts_with("ld") || name.starts_with("inc"))) {
    argument.role = name.starts_with("ld") ? Role::kLeading : Role::kIncrement;
    entry.arguments[index - 1].spacing = static_cast<uint8_t>(index);
  } else if (word == "letter") {
    argument.role = Role::kLetter;
    argument.letters = make_name(rest);
  } else if (word == "int" || word == "flag" || word == "callback") {
    argument.role =
        word == "int" ? Role::kInteger : (word == "flag" ? Role::kFlag : Role::kCallback);
  } else if (word == "length") {
    argument.role = Role::kLength;
    entry.descriptions[index].clauses.try_emplace("min", "max(1, " + rest + ")");
  } else if (word == "number") {
    argument.role = Role::kNumber;
    argument.element = parse_element(rest);
  } else if (!word.empty()) {
    argument.element = parse_element(rest);
    argument.role =
        rest.size() == 1 ? Role::kResult : (word == "scratch" ? Role::kScratch : Role::kData);
    argument.is_input = word.starts_with("in");
    argument.is_output = word != "in";
    argument.is_packed = rest.find("packed(") != std::string::npos;
    entry.shapes[index] =
        rest.size() == 1 ? "vector(1)" : parse_shape(rest.substr(rest[1] == ' ' ? 2 : 1));
  } else {
    throw std::runtime_error("nothing says what '" + std::string(name) + "' is");
  }
}

void interpret_clause(const Entry& entry, Argument& argument, const std::string& word,
                      const std::string& rest) {
  constexpr std::array kFormulas = {"min",    "max",    "legal",  "if",
                                    "writes", "always", "unsure", "sample"};
  if (word == "lenient") {
    argument.is_lenient = true;
  } else if (word == "updated") {
    argument.updated_in = parse_domain(rest);
  } else if (word == "nonzero") {
    argument.excludes_zero = true;
  } else if (word == "values") {
    argument.has_values = true;
  } else if (word == "finite") {
    argument.must_be_finite = true;
  } else if (word == "at_least") {
    argument.sizes_others = true;
  } else if (word == "largest") {
    argument.summary = Summary::kLargest;
  } else if (word == "selects" || word == "may_be") {
    argument.partner = find_argument(entry, rest);
    if (word == "selects") argument.summary = Summary::kSelected;
  } else if (std::ranges::count(kFormulas, word) == 0) {
    throw std::runtime_error("there is no clause '" + word + "'");
  }
}

}  // namespace

Name make_name(std::string_view text) {
  Name name = {};
  if (text.size() >= name.letters.size())
    throw std::runtime_error("'" + std::string(text) + "' is too long");
  std::ranges::copy(text, name.letters.begin());
  return name;
}

Domain parse_domain(std::string_view text) {
  if (text.empty()) return Domain::kAll;
  if (text == "sd") return Domain::kReal;
  if (text == "cz") return Domain::kComplex;
  if (text == "cblas") return Domain::kCblas;
  if (text == "lapacke") return Domain::kLapacke;
  if (text == "fortran") return Domain::kFortran;
  throw std::runtime_error("expected sd, cz, cblas, lapacke or fortran, got '" + std::string(text) +
                           "'");
}

void interpret_descriptions(Entry& entry) {
  entry.shapes.resize(entry.arguments.size());
  for (size_t index = 0; index < entry.arguments.size(); ++index) {
    interpret_kind(entry, index);
    for (const auto& [word, rest] : entry.descriptions[index].clauses) {
      interpret_clause(entry, entry.arguments[index], word, rest);
    }
  }
}

}  // namespace tensan::contracts::generator
