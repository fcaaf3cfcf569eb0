#include "tensan/engine/tasks/graph.h"

#include <algorithm>
#include <unordered_map>
#include "tensan/base/assert.h"

namespace tensan::internal {
namespace {

bool can_grant(const Access& access) {
  const VarState& var = *access.var;
  TENSAN_DCHECK(var.readers >= 0 && !(var.has_writer && var.readers > 0));
  return !var.has_writer && !(access.writes && var.readers > 0);
}

bool try_grant(const Access& access) {
  if (!can_grant(access)) return false;
  VarState& var = *access.var;
  if (access.writes) {
    var.has_writer = true;
  } else {
    ++var.readers;
  }
  return true;
}

}  // namespace

void Graph::add(Task& task) noexcept {
  task.older = newest_;
  task.newer = nullptr;
  (newest_ != nullptr ? newest_->newer : oldest_) = &task;
  newest_ = &task;
  ++size_;

  task.state = TaskState::kBlocked;
  task.blockers = 0;
  for (Access& access : task.accesses()) {
    VarState& var = *access.var;
    if (var.first_queued == nullptr && try_grant(access)) continue;
    (var.first_queued != nullptr ? var.last_queued->next : var.first_queued) = &access;
    var.last_queued = &access;
    ++task.blockers;
  }
  if (task.blockers == 0) unblock(task);
}

void Graph::remove(Task& task) noexcept {
  TENSAN_DCHECK(size_ > 0 && task.blockers == 0 && task.state != TaskState::kDone);
  (task.older != nullptr ? task.older->newer : oldest_) = task.newer;
  (task.newer != nullptr ? task.newer->older : newest_) = task.older;
  --size_;

  task.state = TaskState::kDone;
  for (const Access& access : task.accesses()) {
    VarState& var = *access.var;
    TENSAN_DCHECK(access.writes ? var.has_writer : var.readers > 0);
    if (access.writes) {
      var.has_writer = false;
    } else {
      --var.readers;
    }
    while (var.first_queued != nullptr && try_grant(*var.first_queued)) {
      Task& granted = *var.first_queued->task;
      var.first_queued = var.first_queued->next;
      if (--granted.blockers == 0) unblock(granted);
    }
  }
}

void Graph::unblock(Task& task) noexcept {
  task.next_ready = nullptr;
  (first_unblocked_ != nullptr ? last_unblocked_->next_ready : first_unblocked_) = &task;
  last_unblocked_ = &task;
}

Task* Graph::pop_unblocked() noexcept {
  Task* task = first_unblocked_;
  if (task != nullptr) first_unblocked_ = task->next_ready;
  return task;
}

void Graph::check_invariants() const noexcept {
  size_t count = 0;
  const Task* previous = nullptr;
  for (Task* task = oldest_; task != nullptr; previous = task, task = task->newer, ++count) {
    TENSAN_DCHECK(task->older == previous && task->state != TaskState::kDone);
    TENSAN_DCHECK(previous == nullptr || previous->sequence < task->sequence);
    TENSAN_DCHECK((task->state == TaskState::kBlocked) == (task->blockers > 0));
    for (const Access& access : task->accesses()) {
      const VarState& var = *access.var;
      TENSAN_DCHECK(task->blockers > 0 || (access.writes ? var.has_writer : var.readers > 0));
      TENSAN_DCHECK(var.first_queued == nullptr || !can_grant(*var.first_queued));
    }
  }
  TENSAN_DCHECK(count == size_ && previous == newest_ && first_unblocked_ == nullptr);
}

std::vector<Task*> Graph::predecessors(Task& task) {
  std::vector<Task*> found;
  if (task.state != TaskState::kBlocked) return found;

  // For each variable that `task` or a predecessor uses: whether one of them writes it.
  std::unordered_map<const VarState*, bool> written;
  const auto include = [&](Task& user) {
    for (const Access& access : user.accesses()) written[access.var] |= access.writes;
  };
  const auto conflicts = [&](const Access& access) {
    const auto entry = written.find(access.var);
    return entry != written.end() && (entry->second || access.writes);
  };

  include(task);
  for (Task* earlier = task.older; earlier != nullptr; earlier = earlier->older) {
    if (std::ranges::none_of(earlier->accesses(), conflicts)) continue;
    include(*earlier);
    found.push_back(earlier);
  }
  std::ranges::reverse(found);
  return found;
}

}  // namespace tensan::internal
