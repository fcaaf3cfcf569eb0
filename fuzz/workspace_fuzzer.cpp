#include "fuzz/workspace_harness.h"
#include "tensan/ops/registry.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensan::fuzz::fuzz_workspace({data, size}, tensan::all_ops());
  return 0;
}
