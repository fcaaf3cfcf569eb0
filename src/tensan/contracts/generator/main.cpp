// Usage: contract_generator OUT_FOLDER TABLE_FILE...
//        contract_generator --prototypes DECLARATIONS OUT_FOLDER TABLE_FILE...
// The second form writes only prototypes.def, with which a test compares the table with the
// system's headers. DECLARATIONS is those headers after preprocessing.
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

std::vector<Interface> c_forms_of(const Entry& entry, std::string_view routine) {
  const Version& version = *std::ranges::find(entry.versions, routine, &Version::name);
  if (version.c_forms) return *version.c_forms;
  if (entry.library == Library::kBlas) return {Interface::kCblas};
  return {Interface::kLapacke, Interface::kLapackeWork};
}

void list_entry_points(Table& table) {
  for (uint16_t index = 0; const Routine& routine : table.routines) {
    table.entry_points.push_back({index, Interface::kFortran});
    for (const Interface form :
         c_forms_of(table.entries[routine.contract_index], routine.name.view()))
      table.entry_points.push_back({index, form});
    ++index;
  }
}

void generate(std::vector<std::string> arguments) {
  Table table;
  const bool wants_prototypes = arguments.size() >= 2 && arguments[0] == "--prototypes";
  if (wants_prototypes) {
    table.declared = read_identifiers(arguments[1]);
    arguments.erase(arguments.begin(), arguments.begin() + 2);
  }
  if (arguments.size() < 2) throw std::runtime_error("expected OUT_FOLDER TABLE_FILE...");
  table.entries = read_table({arguments.begin() + 1, arguments.end()});
  list_routines(table);
  list_entry_points(table);
  const auto save = [&](const char* name, void (*write)(std::ostream&, const Table&)) {
    std::ofstream file(arguments[0] + "/" + name);
    write(file, table);
    if (!file.flush()) throw std::runtime_error("cannot write " + arguments[0] + "/" + name);
  };
  if (wants_prototypes) return save("prototypes.def", write_prototypes);
  save("records.cpp", write_records);
  save("samples.def", write_samples);
  save("families.def", write_families);
  save("entry_points.def", write_entry_points);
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
