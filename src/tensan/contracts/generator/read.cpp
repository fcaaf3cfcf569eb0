// Splits the table's files into entries.

#include <algorithm>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "tensan/contracts/generator/table.h"

namespace tensan::contracts::generator {
namespace {

using Usual = std::map<std::string, Description>;

std::string trimmed(const std::string& text) {
  const size_t first = text.find_first_not_of(" \r");
  return first == std::string::npos ? ""
                                    : text.substr(first, text.find_last_not_of(" \r") - first + 1);
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) {
    if (!trimmed(part).empty()) parts.push_back(trimmed(part));
  }
  return parts;
}

struct Line {
  std::string place;
  std::string text;
  bool is_indented;
};

// A line that is indented by more than two spaces continues the one before it.
std::vector<Line> read_lines(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::vector<Line> lines;
  std::string text;
  for (int number = 1; std::getline(file, text); ++number) {
    const std::string content = trimmed(text.substr(0, text.find('#')));
    if (content.empty()) continue;
    if (text.starts_with("   ") && !lines.empty()) {
      lines.back().text += " " + content;
    } else {
      lines.push_back({path + ":" + std::to_string(number), content, text.starts_with(' ')});
    }
  }
  return lines;
}

// A kind, such as "in" or "int", replaces the description so far; other clauses add to it.
void add_clauses(Description& description, const std::string& text) {
  constexpr std::array kKinds = {"letter",   "flag", "int", "length", "number",
                                 "callback", "in",   "out", "inout",  "scratch"};
  for (const std::string& clause : split(text, ';')) {
    std::string rest = clause;
    const std::string word = take_word(rest);
    if (std::ranges::count(kKinds, word) > 0) {
      description = {clause, {}};
    } else {
      description.clauses[word] = rest;
    }
  }
}

// Calls `describe(name, clauses)` for each name in "names: clauses".
template <class Describe>
void read_description(const std::string& text, const Describe& describe) {
  const size_t colon = text.find(':');
  if (colon == 0 || colon == std::string::npos)
    throw std::runtime_error("expected 'names: clauses'");
  for (const std::string& name : split(text.substr(0, colon), ' '))
    describe(name, text.substr(colon + 1));
}

// "i[sd]amax" stands for isamax and idamax. "[]lsame" has no precision letter, and takes the
// precision of the name before it.
void add_versions(Entry& entry, const std::string& pattern) {
  if (pattern.starts_with("[]") && pattern.size() > 2) {
    if (entry.family.empty()) entry.family = pattern.substr(2);
    const Precision precision =
        entry.versions.empty() ? Precision::kDouble : entry.versions.back().precision;
    return entry.versions.push_back({pattern.substr(2), precision});
  }
  const size_t open = pattern.find('[');
  const size_t close = pattern.find(']');
  if (open == std::string::npos || close == std::string::npos || open + 1 >= close ||
      pattern.find_first_not_of("sdcz", open + 1) != close) {
    throw std::runtime_error("'" + pattern + "' has no precisions in brackets");
  }
  if (entry.family.empty()) entry.family = pattern.substr(0, open) + pattern.substr(close + 1);
  for (const char letter : pattern.substr(open + 1, close - open - 1)) {
    entry.versions.push_back({pattern.substr(0, open) + letter + pattern.substr(close + 1),
                              static_cast<Precision>(letter)});
  }
}

Entry start_entry(const Line& line, Library library, const Usual& usual) {
  const size_t open = line.text.find('(');
  if (open == 0 || open == std::string::npos || !line.text.ends_with(')')) {
    throw std::runtime_error("expected 'routines(arguments)'");
  }
  Entry entry;
  entry.place = line.place;
  entry.library = library;
  for (const std::string& pattern : split(line.text.substr(0, open), ' '))
    add_versions(entry, pattern);
  for (const std::string& word :
       split(line.text.substr(open + 1, line.text.size() - open - 2), ' ')) {
    const std::vector<std::string> parts = split(word, '/');
    if (word.starts_with('/') || word.ends_with('/') || parts.size() > 2)
      throw std::runtime_error("expected 'name' or 'name/versions', got '" + word + "'");
    entry.arguments.push_back({.name = make_name(parts[0]),
                               .role = Role::kInteger,
                               .domain = parse_domain(parts.size() > 1 ? parts[1] : "")});
    const auto found = usual.find(parts[0]);
    entry.descriptions.push_back(found != usual.end() ? found->second : Description{});
  }
  if (entry.arguments.size() > kMostArguments)
    throw std::runtime_error("there are too many arguments");
  return entry;
}

void add_batches(Entry& entry) {
  for (const Version& version : std::vector(entry.versions)) {
    entry.versions.push_back({version.name + "_batch", version.precision, Batching::kGroups});
    entry.versions.push_back(
        {version.name + "_batch_strided", version.precision, Batching::kStrided});
  }
}

// `text` is "FORM... [for ROUTINE...]".
void set_c_forms(Entry& entry, std::string text) {
  static const std::map<std::string, Interface> kForms = {
      {"cblas", Interface::kCblas},
      {"cblas_sub", Interface::kCblasSub},
      {"mkl", Interface::kMkl},
      {"lapacke", Interface::kLapacke},
      {"lapacke_work", Interface::kLapackeWork}};
  std::vector<Interface> forms;
  for (std::string word; !(word = take_word(text)).empty() && word != "for";) {
    if (word == "none") continue;
    if (!kForms.contains(word)) throw std::runtime_error("unknown C form '" + word + "'");
    forms.push_back(kForms.at(word));
  }
  if (text.empty()) {
    for (Version& version : entry.versions) version.c_forms = forms;
  }
  for (std::string name; !(name = take_word(text)).empty();) {
    const auto version = std::ranges::find(entry.versions, name, &Version::name);
    if (version == entry.versions.end())
      throw std::runtime_error("'" + name + "' is not a routine of this entry");
    version->c_forms = forms;
  }
}

void continue_entry(Entry& entry, const std::string& text) {
  std::string rest = text;
  const std::string word = take_word(rest);
  if (word == "let") return entry.definitions.push_back(rest);
  if (word == "idle") return void(entry.idle = rest);
  if (word == "query") return void(entry.query = rest);
  if (word == "untried") return void(entry.untried += " || (" + rest + ")");
  if (word == "wide") return void(entry.has_wide_integers = true);
  if (word == "batched") return add_batches(entry);
  if (word == "c_forms") return set_c_forms(entry, rest);
  if (word == "unchecked") return void(entry.validates = false);
  read_description(text, [&](const std::string& name, const std::string& clauses) {
    const auto found = std::ranges::find(entry.arguments, name,
                                         [](const Argument& each) { return each.name.view(); });
    if (found == entry.arguments.end())
      throw std::runtime_error("there is no argument '" + name + "'");
    add_clauses(entry.descriptions[static_cast<size_t>(found - entry.arguments.begin())], clauses);
  });
}

template <class Action>
void at_place(const std::string& place, const Action& action) {
  try {
    action();
  } catch (const std::exception& error) {
    throw std::runtime_error(place + ": " + error.what());
  }
}

}  // namespace

std::string take_word(std::string& text) {
  const size_t space = std::min(text.find(' '), text.size());
  std::string word = text.substr(0, space);
  text = trimmed(text.substr(space));
  return word;
}

std::vector<Entry> read_table(const std::vector<std::string>& paths) {
  std::vector<Entry> entries;
  Usual usual;
  Library library = Library::kLapack;
  for (const std::string& path : paths) {
    for (const Line& line : read_lines(path)) {
      at_place(line.place, [&] {
        std::string rest = line.text;
        const std::string word = take_word(rest);
        if (line.is_indented && !entries.empty()) {
          continue_entry(entries.back(), line.text);
        } else if (word == "library" && (rest == "blas" || rest == "lapack")) {
          library = rest == "blas" ? Library::kBlas : Library::kLapack;
        } else if (word == "usually") {
          read_description(
              rest, [&](auto& name, const auto& clauses) { add_clauses(usual[name], clauses); });
        } else {
          entries.push_back(start_entry(line, library, usual));
        }
      });
    }
  }
  for (Entry& entry : entries) at_place(entry.place, [&] { interpret_descriptions(entry); });
  return entries;
}

}  // namespace tensan::contracts::generator
