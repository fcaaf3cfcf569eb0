#pragma once

#include <pthread.h>

#include <cstdint>
#include <deque>
#include <span>

#include "tensan/base/build.h"
#include "tensan/base/random.h"
#include "tensan/base/sync/mutex.h"
#include "tensan/engine/audit/caller.h"
#include "tensan/engine/audit/records.h"

namespace tensan::internal {

// The name of executor threads. A thread inherits its creator's name, so this also identifies the
// threads that a task has started.
inline constexpr const char* kExecutorName = "tensan-audit";

// Renames this executor until its task returns, so that the threads which the task starts
// are not taken to work for whichever task is running. An asynchronous task's threads go on
// while others run.
void disown_new_threads();

// The threads on which `audit` runs tasks, one at a time, while the caller waits. Use it only while
// hidden from TSan.
//
// TSan treats everything on one thread as ordered, so it can find a race between two tasks only if
// they run on different threads. But it keeps clocks for only 256 threads, and treats any beyond
// that as ordered too. Threads are therefore reused where that hides the fewest races. Without
// TSan, one thread is enough.
class Executors {
 public:
  // Unless `spreads_tasks`, any idle thread will do.
  Executors(size_t stack_bytes, uint64_t seed, bool spreads_tasks = kTsan)
      : stack_bytes_(stack_bytes), seed_(seed), spreads_tasks_(spreads_tasks), random_(seed) {}

  // The Caller is null if the job is running on the calling thread itself.
  using Job = Function<Turn, Caller*>;

  // Runs `job` and waits for it. `predecessors` are turns that `task` is declared to follow.
  void run(const Task& task, std::span<const Turn> predecessors, Job job);

  // Joins the threads. None may be busy. More start when needed, unless disabled.
  void stop();

  // From now on, jobs run on the caller.
  void disable() { disabled_ = true; }

  Mutex& mutex() { return mutex_; }
  void reset_in_child() {
    mutex_.assert_held();
    executors_.clear();
  }

 private:
  struct Executor {
    pthread_t thread = {};
    SpinSemaphore has_job;
    Caller caller;
    Job* job = nullptr;  // Null tells the thread to end.
    bool busy = false;
    Turn turn;        // Its latest turn.
    size_t kind = 0;  // A hash of the name and push site of its latest task.
  };

  Executor* choose(const Task& task, size_t kind, std::span<const Turn> predecessors)
      TENSAN_REQUIRES(mutex_);
  Executor* choose_for_tsan(size_t kind) TENSAN_REQUIRES(mutex_);
  Executor* add_executor() TENSAN_REQUIRES(mutex_);
  static void* serve(void* executor);

  const size_t stack_bytes_;
  const uint64_t seed_;
  const bool spreads_tasks_;
  Mutex mutex_{LockRank::kExecutors};
  std::deque<Executor> executors_ TENSAN_GUARDED_BY(mutex_);
  Random random_ TENSAN_GUARDED_BY(mutex_);
  uint64_t ticket_ TENSAN_GUARDED_BY(mutex_) = 0;
  bool disabled_ = false;
};

}  // namespace tensan::internal
