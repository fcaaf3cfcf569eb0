#include "tensan/engine/audit/violation.h"

#include <fmt/format.h>

#include "tensan/engine/tasks/failures.h"

namespace tensan::internal {
namespace {

std::string at_byte(std::optional<size_t> offset_bytes) {
  return offset_bytes ? fmt::format(" at byte {}", *offset_bytes) : "";
}

}  // namespace

Finding describe(const Violation& violation) {
  const bool read_only = violation.declared == Permission::kRead;
  const std::string task = "task " + quote(violation.task.name);
  const std::string& var = violation.var.description;
  const char* verb = violation.is_write ? "writes" : "reads";
  Finding finding = {
      .kind = violation.is_write ? kUndeclaredWrite : kUndeclaredRead,
      .message =
          fmt::format("{} {} {}{}, which it {}", task, verb, var, at_byte(violation.offset_bytes),
                      read_only ? "declared read-only" : "did not declare"),
      .stacks = {stack_at("", violation.trace),
                 stack_at(var + " was created here", violation.var.created_at)},
      .hint = read_only
                  ? fmt::format("move {} from .reads to .writes where {} is pushed", var, task)
                  : fmt::format("add {} to .{} where {} is pushed", var, verb, task)};
  return in_task(std::move(finding), remember(violation.task));
}

Finding describe(const MissingWait& fault) {
  const std::string& var = fault.var.description;
  Finding finding = {
      .kind = kMissingWait,
      .message = fmt::format("the host {} {}{} without waiting for task {}, which {} it",
                             fault.action, var, at_byte(fault.offset_bytes), quote(fault.task.name),
                             fault.task_writes ? "writes" : "reads"),
      .stacks = {stack_at("", fault.trace),
                 stack_at(var + " was created here", fault.var.created_at)},
      .hint =
          fmt::format("wait for {} first, or move the access into a task that declares it", var)};
  return in_task(std::move(finding), {fault.task.name, StackTrace(fault.task.pushed_at)});
}

}  // namespace tensan::internal
