// operator_fuzzer, with the rounded-down workspace in place of the real bipartite_matching.

#include <vector>

#include "sanitizers/specimens/faulty_matching.h"
#include "tensan/check/driver.h"
#include "tensan/ops/registry.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const tensan::OpRecord kFaulty = hand_packed_matching(true);
  static const std::vector<const tensan::OpRecord*> kRecords = [] {
    std::vector<const tensan::OpRecord*> records;
    for (const tensan::OpRecord& record : tensan::all_ops())
      records.push_back(record.name == "bipartite_matching" ? &kFaulty : &record);
    return records;
  }();
  tensan::internal::fuzz_operators(kRecords, {data, size}, {});
  return 0;
}
