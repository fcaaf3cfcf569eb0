// engine_fuzzer, with tasks that declare only the first variable that they read.

#include "fuzz/engine_harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensan::fuzz::fuzz_engine({data, size}, [](tensan::TaskSpec& spec) {
    if (!spec.reads.span().empty()) spec.reads = {spec.reads.span()[0]};
  });
  return 0;
}
