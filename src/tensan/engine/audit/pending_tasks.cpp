#include "tensan/engine/audit/pending_tasks.h"

#include <algorithm>
#include <utility>

namespace tensan::internal {

PendingTask* PendingTasks::find(uint64_t sequence) const {
  if (sequence < first_sequence_ || sequence - first_sequence_ >= tasks_.size()) return nullptr;
  return tasks_[sequence - first_sequence_].get();
}

void PendingTasks::add(Task& task) {
  if (tasks_.empty()) first_sequence_ = task.sequence;
  tasks_.resize(task.sequence - first_sequence_ + 1);
  // Nothing can wait for a deletion, and it touches no bytes that are still the variable's.
  if (task.kind == TaskKind::kDelete) return drop_old();

  tasks_.back() = std::make_unique<PendingTask>();
  PendingTask& added = *tasks_.back();
  added.sequence = task.sequence;
  added.root = task.root;
  const auto follow = [&](uint64_t sequence) {
    if (find(sequence) != nullptr) added.predecessors.push_back(sequence);
  };
  for (const Access& access : task.accesses()) {
    follow(access.var->audit->writer);
    if (access.writes) std::ranges::for_each(access.var->audit->readers, follow);
  }

  if (task.kind == TaskKind::kPlain) {
    added.name = task.name;
    added.pushed_at.assign(task.pushed_at().begin(), task.pushed_at().end());
    added.audit = task.audit;
    // Count the parent as a predecessor. It may outlast this task, but what it did before the push
    // is done by the time this task ends.
    follow(task.audit->parent);
    for (const Access& access : task.accesses()) {
      VarAudit& var = *access.var->audit;
      if (access.writes) {
        var.writer = task.sequence;
        var.readers.clear();
      } else {
        add_reader(var, added);
      }
    }
  }
  drop_old();
}

// Drops settled readers whenever the vector is full, which keeps it short at
// amortised constant cost.
void PendingTasks::add_reader(VarAudit& var, const PendingTask& reader) {
  if (var.readers.size() == var.readers.capacity()) {
    std::erase_if(var.readers, [&](uint64_t sequence) { return find(sequence) == nullptr; });
    var.readers.reserve(2 * var.readers.size());
  }
  var.readers.push_back(reader.sequence);
}

void PendingTasks::add_nested_wait(const Task& task, const Task& marker) {
  PendingTask* const waiter = find(task.sequence);
  waiter != nullptr ? waiter->predecessors.push_back(marker.sequence) : settle(marker.sequence);
}

void PendingTasks::settle(uint64_t sequence) {
  for (std::vector<uint64_t> left = {sequence}; !left.empty();) {
    const PendingTask* const task = find(left.back());
    left.pop_back();
    if (task == nullptr) continue;
    left.insert(left.end(), task->predecessors.begin(), task->predecessors.end());
    tasks_[task->sequence - first_sequence_].reset();
  }
  drop_old();
}

void PendingTasks::settle_roots_up_to(uint64_t last_root) {
  std::vector<uint64_t> finished;
  for (const auto& task : tasks_) {
    if (task && task->root <= last_root) finished.push_back(task->sequence);
  }
  for (const uint64_t sequence : finished) settle(sequence);
}

void PendingTasks::drop_old() {
  while (!tasks_.empty() && (!tasks_.front() || tasks_.size() > kMostTasks)) {
    tasks_.pop_front();
    ++first_sequence_;
  }
}

const PendingTask* PendingTasks::conflict(VarAudit& var, Permission access) {
  if (const PendingTask* writer = find(var.writer)) return writer;
  if (access != Permission::kWrite) return nullptr;
  for (; !var.readers.empty(); var.readers.pop_back()) {
    if (const PendingTask* reader = find(var.readers.back())) return reader;
  }
  return nullptr;
}

Permission PendingTasks::host_permission(VarAudit& var) {
  if (conflict(var, Permission::kRead) != nullptr) return Permission::kNone;
  return conflict(var, Permission::kWrite) != nullptr ? Permission::kRead : Permission::kWrite;
}

}  // namespace tensan::internal
