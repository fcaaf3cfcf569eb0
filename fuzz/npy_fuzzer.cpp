#include "fuzz/npy_harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensan::fuzz::fuzz_npy({data, size});
  return 0;
}
