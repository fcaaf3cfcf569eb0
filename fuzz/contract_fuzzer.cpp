#include "fuzz/contracts/harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensan::fuzz::fuzz_contracts({data, size});
  return 0;
}
