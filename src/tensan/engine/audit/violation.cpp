#include "tensan/engine/audit/violation.h"

#include <fmt/core.h>

#include "tensan/engine/failures.h"

namespace tensan::internal {

Finding describe(const Violation& violation) {
  const bool read_only = violation.declared == Permission::kRead;
  const std::string task = "task " + quote(violation.task.name);
  const std::string& var = violation.var.description;
  const char* verb = violation.is_write ? "writes" : "reads";
  return {.kind = violation.is_write ? kUndeclaredWrite : kUndeclaredRead,
          .message = fmt::format(
              "{} {} {}{}, which it {}", task, verb, var,
              violation.offset_bytes ? fmt::format(" at byte {}", *violation.offset_bytes) : "",
              read_only ? "declared read-only" : "did not declare"),
          .stacks = {{"", violation.trace}, {var + " was created here", violation.var.created_at}},
          .task = remember(violation.task),
          .hint = read_only
                      ? fmt::format("move {} from .reads to .writes where {} is pushed", var, task)
                      : fmt::format("add {} to .{} where {} is pushed", var, verb, task)};
}

}  // namespace tensan::internal
