#pragma once

#include <optional>

#include "tensan/diag/report.h"
#include "tensan/engine/audit/pending_tasks.h"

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

// An access by the host that conflicts with a pending task.
struct MissingWait {
  const PendingTask& task;
  bool task_writes;
  const VarAudit& var;
  const char* action;  // Such as "reads".
  std::optional<size_t> offset_bytes;
  StackTrace trace;
};

Finding describe(const MissingWait& fault);

}  // namespace tensan::internal
