// The table of contracts, as it is written. docs/contracts.md has the notation.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <optional>
#include "tensan/contracts/signature.h"

namespace tensan::contracts::generator {

// An entry's description of one argument.
struct Description {
  std::string kind;                            // "letter UL", "in T[m, n]" and so on.
  std::map<std::string, std::string> clauses;  // By their first words.
};

struct Version {
  std::string name;
  Precision precision;
  Batching batching = Batching::kNone;
  std::optional<std::vector<Interface>> c_forms = {};  // Unset for its library's usual forms.
};

struct Entry {
  std::string place;   // "file:line".
  std::string family;  // The first name, without its precision.
  std::vector<Version> versions;
  Library library = Library::kLapack;
  bool validates = true;
  bool has_wide_integers = false;
  std::string untried = "false";
  std::string query;
  std::string idle = "false";
  std::vector<std::string> definitions;  // "name = formula".

  // Parallel arrays, with one element for each argument.
  std::vector<Argument> arguments;
  std::vector<Description> descriptions;
  std::vector<std::string> shapes;  // As C++; empty for a scalar.
};

// Throws std::runtime_error, naming the file and the line.
std::vector<Entry> read_table(const std::vector<std::string>& paths);

// Fills in the entry's `arguments` and `shapes`, whose names and domains are already there.
void interpret_descriptions(Entry& entry);

Name make_name(std::string_view text);
Domain parse_domain(std::string_view text);

// Removes the first word, and returns it.
std::string take_word(std::string& text);

}  // namespace tensan::contracts::generator
