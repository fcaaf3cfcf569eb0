#include "tensan/ops/registry.h"

#include <algorithm>
#include <vector>

#include "tensan/diag/lazy.h"
#include "tensan/diag/text.h"
#include "tensan/ops/builtin.h"

namespace tensan {

std::span<const OpRecord> all_ops() {
  // Never destroyed: tasks that are finished at exit still refer to their records.
  constinit static internal::Lazy<std::vector<OpRecord>> instance;
  return instance.get([] {
    auto records = std::make_unique<std::vector<OpRecord>>();
#define TENSAN_X(name) records->push_back(internal::name##_record());
    TENSAN_BUILTIN_OPS(TENSAN_X)
#undef TENSAN_X
    std::ranges::sort(*records, {}, &OpRecord::name);
    return records;
  });
}

const OpRecord& find_op(std::string_view name) {
  const auto found = std::ranges::find(all_ops(), name, &OpRecord::name);
  if (found != all_ops().end()) return *found;
  std::vector<std::string_view> names;
  for (const OpRecord& record : all_ops()) names.emplace_back(record.name);
  throw Error(internal::unknown_name("operator", name, names));
}

}  // namespace tensan
