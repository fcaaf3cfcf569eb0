#pragma once

#include <cstddef>
#include <vector>

#include "tensan/engine/tasks/task.h"

namespace tensan::internal {

// The unfinished tasks and their dependencies. It knows nothing of threads; the Core's
// lock guards it.
class Graph {
 public:
  // Tasks are added in push order.
  void add(Task& task) noexcept;

  // Releases the variables of a task that had been unblocked.
  void remove(Task& task) noexcept;

  // The next task that has gained all its variables, or null.
  Task* pop_unblocked() noexcept;

  size_t size() const { return size_; }
  Task* oldest() const { return oldest_; }

  // The tasks that must finish before `task` can start, directly or not, oldest first.
  static std::vector<Task*> predecessors(Task& task);

  void check_invariants() const noexcept;

 private:
  void unblock(Task& task) noexcept;

  Task* oldest_ = nullptr;
  Task* newest_ = nullptr;
  size_t size_ = 0;
  Task* first_unblocked_ = nullptr;
  Task* last_unblocked_ = nullptr;
};

}  // namespace tensan::internal
