// Runs the audit of `tensan check` on cases that the fuzzer chooses.

#include <vector>

#include "tensan/check/driver.h"
#include "tensan/ops/registry.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::vector<const tensan::OpRecord*> kRecords = [] {
    std::vector<const tensan::OpRecord*> records;
    for (const tensan::OpRecord& record : tensan::all_ops()) records.push_back(&record);
    return records;
  }();
  tensan::internal::fuzz_operators(kRecords, {data, size}, {});
  return 0;
}
