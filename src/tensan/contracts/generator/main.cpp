// Usage: contract_generator OUT_FOLDER DECLARATIONS TABLE_FILE...
// DECLARATIONS is prototype_headers.h after preprocessing.

#include <algorithm>
#include <cctype>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "tensan/contracts/generator/write.h"

namespace tensan::contracts::generator {
namespace {

std::set<std::string> read_identifiers(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::set<std::string> words;
  std::string word;
  for (char letter = 0; file.get(letter);) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_') {
      word += letter;
    } else if (!word.empty()) {
      words.insert(word);
      word.clear();
    }
  }
  return words;
}

void list_routines(Table& table) {
  for (const Entry& entry : table.entries) {
    for (const Version& version : entry.versions) {
      table.routines.push_back({make_name(version.name), version.precision,
                                static_cast<uint16_t>(table.contracts.size()), version.batching});
    }
    table.contracts.push_back(
        {entry.arguments, nullptr, entry.library, entry.validates, entry.has_wide_integers});
  }
  const auto name_of = [](const Routine& routine) { return routine.name.view(); };
  std::ranges::sort(table.routines, {}, name_of);
  if (const auto twice = std::ranges::adjacent_find(table.routines, {}, name_of);
      twice != table.routines.end()) {
    throw std::runtime_error(std::string(name_of(*twice)) + " has two entries");
  }
}

// A C interface is intercepted if the system's headers declare it, or the entry vouches for it.
void list_entry_points(Table& table) {
  for (uint16_t index = 0; const Routine& routine : table.routines) {
    const Entry& entry = table.entries[routine.contract_index];
    for (const Interface interface : kInterfaces) {
      if (interface == Interface::kFortran || std::ranges::count(entry.interfaces, interface) > 0 ||
          (interface != Interface::kMkl &&
           table.declared.contains(symbol_name(routine.name.view(), interface)))) {
        table.entry_points.push_back({index, interface});
      }
    }
    ++index;
  }
}

void generate(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3)
    throw std::runtime_error("expected OUT_FOLDER DECLARATIONS TABLE_FILE...");
  Table table;
  table.declared = read_identifiers(arguments[1]);
  table.entries = read_table({arguments.begin() + 2, arguments.end()});
  list_routines(table);
  list_entry_points(table);
  for (const auto& [name, write] : {std::pair("records.cpp", &write_records),
                                    {"samples.def", &write_samples},
                                    {"families.def", &write_families},
                                    {"prototypes.def", &write_prototypes},
                                    {"entry_points.def", &write_entry_points}}) {
    std::ofstream file(arguments[0] + "/" + name);
    write(file, table);
    if (!file.flush()) throw std::runtime_error("cannot write " + arguments[0] + "/" + name);
  }
}

}  // namespace
}  // namespace tensan::contracts::generator

int main(int argc, char** argv) {
  try {
    tensan::contracts::generator::generate({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "contract_generator: " << error.what() << "\n";
    return 1;
  }
}
