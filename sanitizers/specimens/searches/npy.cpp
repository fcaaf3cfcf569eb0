// npy_fuzzer, with a reader that takes every file to be little-endian.

#include <string>

#include "fuzz/npy_harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensan::fuzz::fuzz_npy({data, size}, [](const std::string& original) {
    std::string file = original;
    if (const size_t mark = file.find("'>"); mark != std::string::npos) file[mark + 1] = '<';
    return tensan::fuzz::load_from_memory(file);
  });
  return 0;
}
