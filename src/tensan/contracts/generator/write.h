// The files that are made from the table.
#pragma once

#include <ostream>
#include <set>
#include <string>
#include <vector>

#include "tensan/contracts/generator/table.h"
#include "tensan/contracts/signature.h"

namespace tensan::contracts::generator {

struct Table {
  Signature signature(const Routine& routine, Interface interface) const {
    return {routine, contracts[routine.contract_index], interface, sizeof(int32_t)};
  }

  std::vector<Entry> entries;
  std::vector<Contract> contracts;  // They refer to `entries`.
  std::vector<Routine> routines;    // By name.
  std::vector<EntryPoint> entry_points;
  std::set<std::string> declared;  // The symbols that the system's headers mention.
};

// The records, and a function for each entry's formulas.
void write_records(std::ostream& out, const Table& table);

// The formulas that only the contracts' own tests use: `sample` and `untried`.
void write_samples(std::ostream& out, const Table& table);

// The types that lapack/call.h checks calls against at compile time.
void write_families(std::ostream& out, const Table& table);

// A line for each declared symbol, which compares its prototype with its entry.
void write_prototypes(std::ostream& out, const Table& table);

// A line for each entry point, from which the checker library defines its symbols.
void write_entry_points(std::ostream& out, const Table& table);

}  // namespace tensan::contracts::generator
