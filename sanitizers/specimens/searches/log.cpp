// log_fuzzer, with a reader that assumes that each block of a file ends at the end of a line.

#include <string_view>

#include "fuzz/parsers/harnesses.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensan::fuzz::fuzz_log({data, size},
                         [](tensan::reporting::LogReader& reader, std::string_view block) {
                           reader.feed(block);
                           reader.feed("\n");
                         });
  return 0;
}
