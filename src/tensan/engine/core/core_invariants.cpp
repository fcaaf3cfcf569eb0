// What holds whenever the Core's lock is free.

#include <algorithm>

#include "tensan/base/assert.h"
#include "tensan/engine/core/core.h"

namespace tensan::internal {
namespace {

// The check reads every task, so with no limit a long run of failures would take quadratic time.
constexpr size_t kMostTasksToCheck = 256;

template <class Predicate>
int64_t count_tasks(const Graph& graph, const Predicate& predicate) {
  int64_t count = 0;
  for (const Task* task = graph.oldest(); task != nullptr; task = task->newer) {
    if (predicate(*task)) ++count;
  }
  return count;
}

int64_t count_in_state(const Graph& graph, TaskState state) {
  return count_tasks(graph, [&](const Task& task) { return task.state == state; });
}

bool is_stranded(const Task& task) {
  return task.state == TaskState::kAwaitingCompletion && !task.has_completion;
}

}  // namespace

// What holds once no thread is using the engine.
bool Core::is_at_rest() const {
  return pool_.is_at_rest() && graph_.size() == 0 && running_ == 0 && borrowed_ == 0 &&
         sleepers_ == 0 && per_task_sleepers_ == 0 && stalled_ == 0 && barriers_.empty() &&
         nested_waits_.empty() && orphans_.empty();
}

void Core::check_invariants() const noexcept {
  if (!kChecked) return;
  pool_.check_invariants();
  TENSAN_DCHECK(per_task_sleepers_ <= sleepers_ && borrowed_ >= 0);
  TENSAN_DCHECK(stalled_ >= 0 && stalled_ <= per_task_sleepers_ && computing_tasks() >= 0);
  for (const NestedWait& wait : nested_waits_) {
    TENSAN_DCHECK(wait.task->state == TaskState::kRunning && wait.marker->pins > 0);
  }
  if (graph_.size() > kMostTasksToCheck) return;

  graph_.check_invariants();
  TENSAN_DCHECK(running_ == count_in_state(graph_, TaskState::kRunning));
  TENSAN_DCHECK(ready_->empty() == (count_in_state(graph_, TaskState::kReady) == 0));
  TENSAN_DCHECK(count_tasks(graph_, is_stranded) == 0);
  for (const Barrier* barrier : barriers_) {
    const auto is_awaited = [&](const Task& task) { return task.root <= barrier->last_root; };
    TENSAN_DCHECK(static_cast<int64_t>(barrier->remaining) == count_tasks(graph_, is_awaited));
  }
}

}  // namespace tensan::internal
