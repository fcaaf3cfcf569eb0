// options_fuzzer, with a writer that does not quote paths.

#include <string>

#include "fuzz/parsers/harnesses.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensan::fuzz::fuzz_options({data, size}, [](const tensan::Options& options) {
    std::string text = tensan::internal::format_options(options);
    std::erase(text, '"');
    return text;
  });
  return 0;
}
