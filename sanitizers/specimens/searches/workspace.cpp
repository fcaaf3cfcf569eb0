// workspace_fuzzer, with the rounded-down workspace in place of the real bipartite_matching.

#include <vector>

#include "fuzz/workspace_harness.h"
#include "sanitizers/specimens/faulty_matching.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::vector<tensan::OpRecord> kRecords = [] {
    std::vector<tensan::OpRecord> records;
    for (const tensan::OpRecord& record : tensan::fuzz::workspace_users()) {
      records.push_back(record.name == "bipartite_matching" ? hand_packed_matching(true) : record);
    }
    return records;
  }();
  tensan::fuzz::fuzz_workspace({data, size}, kRecords);
  return 0;
}
