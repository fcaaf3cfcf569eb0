#include "tensan/ops/registry.h"

#include <algorithm>
#include <atomic>
#include <memory>

#include "tensan/base/sync/lazy.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/ops/builtin.h"
#include "tensan/ops/call.h"
#include "tensan/ops/dispatch.h"

// Nothing here is ever destroyed, since tasks that finish during exit refer to their records.
// Nothing takes a lock either: a fork could leave it held, and TSan would see it as
// synchronisation between tasks.

namespace tensan {
namespace {

using internal::PendingOp;

struct Registered {
  OpRecord record;
  const PendingOp* origin;
  const Registered* next;
};

constinit std::atomic<const Registered*> first_registered{nullptr};
constinit std::atomic<PendingOp*> first_pending{nullptr};

const OpRecord* find_builtin(std::string_view name) {
  const auto found = std::ranges::lower_bound(all_ops(), name, {}, &OpRecord::name);
  return found != all_ops().end() && found->name == name ? &*found : nullptr;
}

const OpRecord& insert(OpRecord record, const PendingOp* origin) {
  internal::validate(record);
  auto entry =
      std::make_unique<Registered>(Registered{std::move(record), origin, first_registered});
  const std::string& name = entry->record.name;
  if (find_builtin(name) != nullptr) internal::fail("operator '{}' is built in", name);
  do {
    for (const Registered* each = entry->next; each != nullptr; each = each->next) {
      // Another thread registered it first.
      if (origin != nullptr && each->origin == origin) return each->record;
      if (each->record.name == name) internal::fail("operator '{}' is registered already", name);
    }
  } while (!first_registered.compare_exchange_weak(entry->next, entry.get()));
  return entry.release()->record;
}

bool is_registered(const PendingOp* origin) {
  const Registered* each = first_registered.load();
  while (each != nullptr && each->origin != origin) each = each->next;
  return each != nullptr;
}

}  // namespace

PendingOp::PendingOp(OpRecord (*make_record)()) noexcept : make(make_record), next(first_pending) {
  while (!first_pending.compare_exchange_weak(next, this)) {
  }
}

void internal::OpList::add(OpRecord&& record) {
  record.skip_if_empty = true;
  record.strided = std::max(record.strided, strided);
  validate(record);
  records.push_back(std::move(record));
}

StridedViews internal::strided_views(const OpRecord& record) {
  if (record.strided == StridedViews::kNone) return record.strided;
  return find_builtin(record.name) == &record ? record.strided : StridedViews::kNone;
}

std::span<const OpRecord> all_ops() {
  constinit static internal::Lazy<std::vector<OpRecord>> instance;
  return instance.get([] {
    internal::OpList list;
    for (const internal::OpFamily& family : internal::kOpFamilies) family.add_to(list);
    std::vector<OpRecord*> sorted;
    for (OpRecord& record : list.records) sorted.push_back(&record);
    std::ranges::sort(sorted, {}, &OpRecord::name);
    auto records = std::make_unique<std::vector<OpRecord>>();
    for (OpRecord* record : sorted) records->push_back(std::move(*record));
    return records;
  });
}

const OpRecord& register_op(OpRecord record) { return insert(std::move(record), nullptr); }

std::vector<const OpRecord*> registered_ops() {
  for (const PendingOp* each = first_pending; each != nullptr; each = each->next) {
    if (!is_registered(each)) insert(each->make(), each);
  }
  std::vector<const OpRecord*> records;
  for (const Registered* each = first_registered; each != nullptr; each = each->next) {
    records.insert(std::ranges::lower_bound(records, each->record.name, {}, &OpRecord::name),
                   &each->record);
  }
  return records;
}

const OpRecord& find_op(std::string_view name) {
  if (const OpRecord* record = find_builtin(name)) return *record;
  std::vector<std::string_view> names;
  for (const OpRecord* record : registered_ops()) {
    if (names.emplace_back(record->name) == name) return *record;
  }
  for (const OpRecord& record : all_ops()) names.emplace_back(record.name);
  throw Error(internal::unknown_name("operator", name, names));
}

std::vector<Tensor> internal::call_for_all(const char* name, std::initializer_list<Tensor> inputs,
                                           const Params& params) {
  return OpCall(find_op(name), inputs, params).run();
}

Tensor internal::call_op(const char* name, std::initializer_list<Tensor> inputs,
                         const Params& params) {
  return call_for_all(name, inputs, params)[0];
}

}  // namespace tensan
