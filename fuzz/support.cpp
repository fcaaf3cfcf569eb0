// Start-up code for every fuzz target.

#include <cstdlib>

#include "tensan/diag/finding.h"

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  // A fuzzing engine saves the input when the process aborts, but not when it merely exits.
  tensan::internal::call_before_halting(std::abort);
  return 0;
}
