#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tensan/ops/record.h"

namespace tensan {

// The built-in operators, sorted by name.
std::span<const OpRecord> all_ops();

// Makes an operator known to find_op. Throws Error if its name is taken or the record is
// incomplete, for example if it has no `sample`, or neither `reference` nor `verify`.
const OpRecord& register_op(OpRecord record);

// The operators that this program has registered, sorted by name.
std::vector<const OpRecord*> registered_ops();

// A built-in or registered operator. Throws Error if there is none of that name.
const OpRecord& find_op(std::string_view name);

namespace internal {

// A registration from a static initialiser. It is deferred until the registry is first used, when
// an error can be thrown.
struct PendingOp {
  explicit PendingOp(OpRecord (*make_record)()) noexcept;

  OpRecord (*make)();
  PendingOp* next;
};

}  // namespace internal
}  // namespace tensan

// At namespace scope: registers what the function `make_record`, an unqualified name, returns.
#define TENSAN_REGISTER_OP(make_record) \
  static ::tensan::internal::PendingOp tensan_pending_##make_record(make_record)
