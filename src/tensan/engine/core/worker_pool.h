#pragma once

#include <pthread.h>

#include <chrono>
#include <cstdint>
#include <vector>

#include "tensan/base/sync/atomic.h"
#include "tensan/base/sync/mutex.h"
#include "tensan/engine/tasks/task.h"

namespace tensan::internal {

class Core;
class Loop;
struct Task;

// The threads of the `threaded` scheduler, started as work appears. Guarded by the Core's lock.
//
// A worker without a task is *watching* (it will look for work soon, unprompted) or *asleep*.
// New work needs a wake-up only when nobody is watching, which keeps system calls off the path of
// a push.
class WorkerPool {
 public:
  // With a size of 0 the pool is disabled, and the Core runs tasks on its callers. Either way it
  // adds the spare workers that the Core asks for, unless disable() has been called.
  WorkerPool(Core& core, int size, size_t stack_bytes);

  bool enabled() const { return size_ > 0; }
  void disable();
  bool can_add_spares() const { return may_add_spares_ && !stopped(); }

  // Starts the first worker now, so that a thread that cannot start is an Error for the caller.
  void start();

  // May be read without the lock: true if new work would go unnoticed.
  bool needs_wake() const { return needs_wake_.load(); }

  // Updates needs_wake(). The Core calls it when its count of per-task sleepers has changed.
  void publish() noexcept;

  // Makes sure that one more worker will look for work, if any is idle.
  void wake_one() noexcept;

  // wake_one(), if there is work. Call it after the Core's budget or need for spares has grown.
  void wake_if_needed() noexcept;

  // Works on `loop` together with the idle workers. Releases the Core's lock meanwhile.
  void share(Loop& loop);

  // Lets a thread that is about to sleep until `marker` is done act as a worker, on the parallel
  // loops that it is waiting for. It returns once no such loop has come for a moment.
  // alert_assistant() makes that thread check the marker and the loops again.
  void assist(Task& marker);
  void alert_assistant() noexcept { alerts_.fetch_add(1, std::memory_order_relaxed); }

  // Ends the workers as they finish their tasks, and starts none until every stop() has had its
  // restart(). Releases the Core's lock meanwhile.
  void stop();
  void restart() noexcept;
  bool stopped() const { return stops_ > 0; }

  // In a forked child, forgets the workers, which stayed in the parent.
  void reset_in_child();

  void check_invariants() const noexcept;
  bool is_at_rest() const {
    return threads_.empty() && loops_.empty() && assisted_wait_ == nullptr;
  }

 private:
  using Clock = std::chrono::steady_clock;

  // When a worker last measured the engine's pace.
  struct Checkpoint {
    Clock::time_point time;
    uint64_t finished;
  };

  void work();
  bool help_with_loop(Task* marker = nullptr);
  bool has_work() const;
  bool tasks_are_tiny(Checkpoint& checkpoint) const;
  void stand_by(Checkpoint& checkpoint);
  bool spin();
  void sleep();
  bool may_grow() const;
  int start_worker() noexcept;
  int active() const { return static_cast<int>(threads_.size()) - asleep_ - standing_by_; }
  bool is_unwatched() const;

  Core& core_;
  int size_;
  bool may_add_spares_ = true;
  const size_t stack_bytes_;
  std::vector<pthread_t> threads_;
  std::vector<Loop*> loops_;
  Task* assisted_wait_ = nullptr;
  Atomic<uint64_t> alerts_{0};
  Atomic<uint64_t> helpers_left_{0};

  int watching_ = 0;  // Spinning, standing by, or woken and not yet running.
  int asleep_ = 0;
  int standing_by_ = 0;
  int wakeups_ = 0;  // Granted to sleepers, and not yet consumed.
  bool spinning_ = false;
  int stops_ = 0;
  bool joining_ = false;
  CondVar wakeup_;
  CondVar stand_by_ended_;
  CondVar helper_left_;  // Also signals that joining has ended.

  alignas(kCacheLineBytes) Atomic<bool> needs_wake_{true};
  alignas(kCacheLineBytes) Atomic<bool> spinner_wanted_{false};
};

}  // namespace tensan::internal
