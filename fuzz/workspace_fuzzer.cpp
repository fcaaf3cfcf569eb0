#include <vector>

#include "fuzz/workspace_harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::vector<tensan::OpRecord> kRecords = tensan::fuzz::workspace_users();
  tensan::fuzz::fuzz_workspace({data, size}, kRecords);
  return 0;
}
