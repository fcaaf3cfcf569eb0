#include "fuzz/parsers/harnesses.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensan::fuzz::fuzz_log({data, size});
  return 0;
}
