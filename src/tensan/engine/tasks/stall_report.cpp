#include "tensan/engine/tasks/stall_report.h"

#include <fmt/format.h>

#include <algorithm>

namespace tensan::internal {
namespace {

// Only the oldest tasks are listed, since they hold up the rest.
constexpr size_t kMostListed = 24;
constexpr size_t kMostStacks = 4;

std::string describe(const Task& task) {
  if (task.kind == TaskKind::kWait) return "a call of wait";
  return task.kind == TaskKind::kDelete ? "a deletion" : "task " + quote(task.name);
}

// The latest earlier task that keeps `access` from being granted.
Task* holder_of(const Access& access) {
  for (Task* earlier = access.task->older; earlier != nullptr; earlier = earlier->older) {
    const bool conflicts = std::ranges::any_of(earlier->accesses(), [&](const Access& other) {
      return other.var == access.var && (other.writes || access.writes);
    });
    if (conflicts) return earlier;
  }
  return nullptr;
}

std::string describe_needs(Task& task) {
  std::string text;
  for (const Access& access : task.accesses()) {
    const Task* holder = holder_of(access);
    if (holder == nullptr) continue;
    const char* verb = access.writes ? "to write " : "to read ";
    text += fmt::format("{}{}{}, behind {}", text.empty() ? "" : "; and ",
                        task.kind == TaskKind::kPlain ? verb : "for ", describe(*access.var),
                        describe(*holder));
  }
  return text;
}

std::string describe_state(Task& task) {
  switch (task.state) {
    case TaskState::kRunning: return "running: " + describe(task);
    case TaskState::kAwaitingCompletion:
      return "unfinished: " + describe(task) + " waits for its completion handle to be used";
    case TaskState::kReady: return "ready: " + describe(task) + " waits for a free thread";
    default: return "blocked: " + describe(task) + " waits " + describe_needs(task);
  }
}

}  // namespace

Finding describe_stall(const Graph& graph, double timeout_seconds, size_t threads_in_wait_all) {
  Finding finding = {
      .kind = kHang,
      .message = fmt::format("no task has started or finished for {} s", timeout_seconds),
      .hint =
          "a task must not wait for another except through a variable; if one is only slow, "
          "raise hang_timeout_s"};
  size_t listed = 0;
  size_t omitted = 0;
  for (Task* task = graph.oldest(); task != nullptr; task = task->newer) {
    const bool started =
        task->state == TaskState::kRunning || task->state == TaskState::kAwaitingCompletion;
    if (listed >= kMostListed && task->state != TaskState::kRunning &&
        task->kind != TaskKind::kWait) {
      ++omitted;
      continue;
    }
    ++listed;
    finding.message += "\n  " + describe_state(*task);
    if (started && finding.stacks.size() < kMostStacks) {
      finding.stacks.push_back(
          stack_at(describe(*task) + " was pushed here", StackTrace(task->pushed_at())));
    }
  }
  if (omitted > 0) finding.message += "\n  and " + counted(omitted, "more task");
  if (threads_in_wait_all > 0) {
    finding.message += "\n  in wait_all: " + counted(threads_in_wait_all, "thread");
  }
  return finding;
}

}  // namespace tensan::internal
