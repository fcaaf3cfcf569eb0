// Start-up code for every fuzz target.

#include "tensan/diag/fuzzing.h"

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  tensan::internal::start_fuzzing({*argv, *argv + *argc});
  return 0;
}
