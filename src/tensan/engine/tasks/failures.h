// How a task's exception travels to its dependents and on to a wait.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensan/diag/report.h"
#include "tensan/engine/tasks/task.h"

namespace tensan::internal {

struct Failure {
  std::exception_ptr error;
  PushedTask task;
  uint64_t sequence = 0;
  bool thrown = false;     // Whether some wait has thrown it.
  uint64_t thrown_at = 0;  // The sequence of the latest push before that wait.
  bool inherited = false;  // From the parent process.

  bool is_queued = false;  // Whether it is in the FailureLog's queue for wait_all.

  // An era is the time between two calls of wait_all. While this failure is marked as thrown, each
  // wait_all forgives (makes usable again) the variables that it has failed so far. These two
  // fields let the FailureLog work that out lazily.
  uint64_t thrown_in_era = 0;
  // Variables that failed before this era were forgiven when `thrown` was last cleared.
  uint64_t forgiven_before_era = 0;
};

inline PushedTask remember(const Task& task) { return {task.name, StackTrace(task.pushed_at())}; }

using Failures = std::vector<std::shared_ptr<Failure>>;

// If there is no memory, both overloads return a placeholder that may only be
// passed to FailureLog::add.
std::shared_ptr<Failure> make_failure(const Task& task, std::exception_ptr error) noexcept;

// A failure that the engine itself found: "task 'name' <problem>".
std::shared_ptr<Failure> make_failure(const Task& task, std::string_view problem) noexcept;

[[noreturn]] void rethrow(const std::shared_ptr<Failure>& failure);

void report_lost(const Failure& failure);

// Guarded by the Core's lock. It keeps every failure alive until release_unused(), because an
// exception's destructor is the user's code and must not run under that lock. A call
// costs O(log n) in the number of failures, amortised.
class FailureLog {
 public:
  FailureLog();

  bool empty() const { return all_.empty(); }

  // Returns the failure that `task` is to carry. While there is no memory to log one, all tasks
  // that fail share a single std::bad_alloc.
  std::shared_ptr<Failure> add(const Task& task, std::shared_ptr<Failure> failure) noexcept;

  // The earliest failure among the variables of `task`, or null.
  std::shared_ptr<Failure> inherited_by(Task& task) const;

  // Fails the variables that a failed or skipped task writes. If the task was pushed after a wait
  // had thrown its failure, the program does not know that it was skipped, so the failure is marked
  // to be thrown again.
  void spread(Task& task);

  // Marks the failure as thrown, so that wait_all does not throw it.
  void mark_thrown(Failure& failure, uint64_t sequence = 0) const;

  // What the wait that `marker` stands for throws, or null.
  std::shared_ptr<Failure> take_for_wait(Task& marker) const;

  // What wait_all throws, or null.
  std::shared_ptr<Failure> take_for_wait_all(uint64_t last_sequence);

  // Marks as thrown, and returns, those that no wait has thrown.
  Failures take_unthrown();

  // In a forked child: the failures so far are for the parent to report as lost.
  void disown();

  // Hands over the failures that nothing refers to, to be destroyed after unlocking. To amortise
  // the cost, a long log is not searched on every call.
  Failures release_unused() noexcept;

 private:
  uint64_t forgiven_before_era(const Failure& failure) const;
  bool has_failed(const VarState& var) const;
  void mark_unthrown(const std::shared_ptr<Failure>& failure) noexcept;
  void drop_thrown_from_queue() noexcept;

  Failures all_;  // Always contains `out_of_memory_`, or has spare capacity for it.
  // A heap, earliest first, with every unthrown failure. Its capacity covers all of `all_`.
  Failures queue_;
  size_t calls_since_search_ = 0;
  const std::shared_ptr<Failure> out_of_memory_;
  uint64_t era_ = 0;  // Counts the calls of wait_all.
};

}  // namespace tensan::internal
