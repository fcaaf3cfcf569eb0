#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "tensan/engine/audit/records.h"

namespace tensan::internal {

struct PendingTask {
  std::string name;
  std::vector<void*> pushed_at;
  std::shared_ptr<const TaskAudit> audit;
  uint64_t sequence = 0;
  uint64_t root = 0;
  std::vector<uint64_t> predecessors = {};  // Tasks that must end before this one does.
};

// The tasks that could still be unfinished under the `threaded` scheduler. A task stays pending
// until the host has waited for it, or for a task that depends on it. Whether it has in fact run is
// irrelevant, so the findings do not depend on timing.
//
// The host is every thread outside the engine. A wait on one of them counts for all.
class PendingTasks {
 public:
  // Beyond this many, the oldest tasks are taken to have finished. That bounds the memory.
  static constexpr size_t kMostTasks = 100'000;

  // Tasks, and the markers of waits, are added in push order.
  void add(Task& task);

  // `task` has waited, so whoever waits for `task` has waited for `marker` too.
  void add_nested_wait(const Task& task, const Task& marker);

  // The host knows that this task has finished, and so have its predecessors.
  void settle(uint64_t sequence);
  void settle_roots_up_to(uint64_t last_root);

  // A pending task that conflicts with an access to `var`, or null. Valid until the next change.
  const PendingTask* conflict(VarAudit& var, Permission access);

  // The most that the host may do to `var` now.
  Permission host_permission(VarAudit& var);

 private:
  PendingTask* find(uint64_t sequence) const;
  void add_reader(VarAudit& var, const PendingTask& reader);
  void drop_old();

  std::deque<std::unique_ptr<PendingTask>> tasks_;  // By sequence. Null if settled.
  uint64_t first_sequence_ = 1;
};

}  // namespace tensan::internal
