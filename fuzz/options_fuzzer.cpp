#include "fuzz/parsers/harnesses.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensan::fuzz::fuzz_options({data, size});
  return 0;
}
