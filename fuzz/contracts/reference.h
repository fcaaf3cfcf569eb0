// Checks the contracts against reference BLAS and LAPACK.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fuzz/contracts/trial.h"

namespace tensan::fuzz {

struct Verdict {
  bool reached = false;  // Whether a legal call ran.
  std::optional<std::string> problem = {};
};

// Runs the trial with each array against a guard page. It is a problem if the routine touches more
// than its contract says, writes where that says it does not, or disagrees about what is legal.
// With `checks_tightness`, so is touching less.
Verdict verify(Trial& trial, Choices& choices, bool checks_tightness = false);

// For a legal trial, the scratch arrays whose last element is touched.
uint64_t find_tight_workspaces(Trial& trial);

// Replaces the system's reference libraries. Each is listed after those that it needs. Call it
// before anything else here.
void use_libraries(const std::vector<std::string>& paths);

// Whether the system's reference libraries lack it.
bool is_extension(const contracts::Routine& routine);

// Whether the reference libraries have it.
bool can_verify(const contracts::EntryPoint& point);

}  // namespace tensan::fuzz
