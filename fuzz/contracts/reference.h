// Holds the contracts to reference BLAS and LAPACK.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fuzz/contracts/trial.h"

namespace tensan::fuzz {

struct Verdict {
  bool reached = false;  // Whether a legal call ran.
  std::optional<std::string> problem = {};

  // For a legal call, if they were asked for: the arrays whose last element was touched.
  uint64_t tight = 0;
};

// Runs the trial with each array against a guard page. It is a problem if the routine touches more
// than its contract says, writes where that says it does not, or disagrees about what is legal.
Verdict verify(Trial& trial, Choices& choices, bool find_tight_arrays = false);

// Whether the reference libraries have it, and it is not left out.
bool can_verify(const contracts::EntryPoint& point);

}  // namespace tensan::fuzz
