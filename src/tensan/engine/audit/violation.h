#pragma once

#include <optional>

#include "tensan/diag/finding.h"
#include "tensan/engine/audit/records.h"

namespace tensan::internal {

// An access that a task's declarations do not allow.
struct Violation {
  const Task& task;
  const VarAudit& var;
  Permission declared;
  bool is_write;
  std::optional<size_t> offset_bytes;
  StackTrace trace;
};

// `undeclared-read` or `undeclared-write`.
Finding describe(const Violation& violation);

}  // namespace tensan::internal
