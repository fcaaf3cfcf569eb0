#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/diag/report.h"
#include "tensan/engine/core/watchdog.h"
#include "tensan/engine/core/worker_pool.h"
#include "tensan/engine/engine.h"
#include "tensan/engine/tasks/failures.h"
#include "tensan/engine/tasks/graph.h"
#include "tensan/engine/tasks/intake.h"
#include "tensan/engine/tasks/ready_queue.h"
#include "tensan/engine/tasks/thread_context.h"

namespace tensan::internal {

class Auditor;

// The engine behind every scheduler. A task goes from the Intake into the Graph, from there into
// the ReadyQueue, and is run by a worker or, when the pool is disabled, by a calling thread.
//
// One lock guards all but the Intake. It is never held while the user's code runs.
// Under `audit`, every entry point hides itself from TSan.
//
// core.cpp runs tasks, core_wait.cpp blocks callers, and core_fork.cpp handles fork and exit.
class Core {
 public:
  Core(Engine& engine, const Options& options);
  ~Core();

  static Core& of(Engine& engine) { return *engine.core_; }

  // For Engine, Completion and parallel_for. These take the lock.
  void start();
  Var new_var(VarSpec spec);
  void note_access(Var var);
  void push(TaskKind kind, const TaskSpec& spec, Function<>& body, void* push_site);
  void delete_var(Var var, Function<>& on_delete, void* push_site);
  Completion defer_current_task();
  void note_completion_moved(Task& task) const;
  void complete(Task& task, std::shared_ptr<Failure> failure);
  void wait(Var var);
  void wait_all();
  void share(Loop& loop);
  const Options& options() const { return options_; }
  bool auditing() const { return auditor_ != nullptr; }
  int thread_budget() const { return thread_budget_; }

  enum class Shutdown : uint8_t {
    kDestroy,  // Also waits for outstanding Completions, since they point to this Core.
    kExit,     // Finishes what can run. Afterwards tasks run on their callers.
  };
  void shut_down(Shutdown reason) noexcept;

  // For the fork handlers.
  void pause();
  void resume();
  void lock_for_fork();
  void unlock_after_fork();
  void reset_in_child();

  // For the WorkerPool, which holds the lock.
  Mutex& mutex() TENSAN_RETURNS_MUTEX(mutex_) { return mutex_; }
  bool has_new_tasks() const { return intake_.has_tasks(); }  // Needs no lock.
  int unused_budget() const TENSAN_REQUIRES(mutex_) { return thread_budget_ - busy_threads(); }
  int spares_needed() const TENSAN_REQUIRES(mutex_) {
    return stalled_ > 0 ? static_cast<int>(nested_waits_.size()) : 0;
  }
  bool has_per_task_sleepers() const TENSAN_REQUIRES(mutex_) { return per_task_sleepers_ > 0; }
  bool worker_may_start() const TENSAN_REQUIRES(mutex_) {
    return pool_.enabled() ? unused_budget() > 0 : stalled_ > 0 && busy_threads() <= 0;
  }
  bool has_startable_task() const TENSAN_REQUIRES(mutex_) {
    return worker_may_start() && (!ready_->empty() || has_new_tasks());
  }
  Task* take_startable_task() TENSAN_REQUIRES(mutex_);
  // `team_size` is the default for OpenMP regions that the task starts; 0 leaves it alone.
  void run(Task& task, int team_size = 0) TENSAN_REQUIRES(mutex_);
  void borrow_threads(int count) TENSAN_REQUIRES(mutex_) { borrowed_ += count; }
  void return_threads(int count) TENSAN_REQUIRES(mutex_) { borrowed_ -= count; }
  uint64_t finished_count() const TENSAN_REQUIRES(mutex_) { return finished_count_; }

  // For the Watchdog, which holds the lock. The count changes whenever a task starts or finishes,
  // and is absent while no task is running and nobody waits for one.
  std::optional<uint64_t> progress() const TENSAN_REQUIRES(mutex_);
  Finding describe_stall() TENSAN_REQUIRES(mutex_);

  // A checked build does this after every fork, failure and cancellation. Others do nothing.
  void check_invariants() const noexcept TENSAN_REQUIRES(mutex_);

 private:
  // A thread in wait_all. It waits for the tasks whose root is at most `last_root`.
  struct Barrier {
    uint64_t last_root;
    size_t remaining;
  };

  // A task that is blocked in wait().
  struct NestedWait {
    Task* task;
    Task* marker;
  };

  enum class WakeAt : bool { kMilestone, kEveryTask };

  bool pool_needs_wake() const TENSAN_NO_THREAD_SAFETY_ANALYSIS { return pool_.needs_wake(); }
  int computing_tasks() const TENSAN_REQUIRES(mutex_) {
    return running_ - static_cast<int>(nested_waits_.size());
  }
  int busy_threads() const TENSAN_REQUIRES(mutex_) { return computing_tasks() + borrowed_; }
  bool is_at_rest() const TENSAN_NO_THREAD_SAFETY_ANALYSIS;
  void retry_deletions();
  void admit_new_tasks() TENSAN_REQUIRES(mutex_);
  void route_unblocked() TENSAN_REQUIRES(mutex_);
  void set_failure(Task& task, std::shared_ptr<Failure> failure) TENSAN_REQUIRES(mutex_);
  void finish(Task& task) TENSAN_REQUIRES(mutex_);
  void retire(Task& task) TENSAN_REQUIRES(mutex_);
  void unpin(Task& task) TENSAN_REQUIRES(mutex_);
  void recycle(Task& task) TENSAN_REQUIRES(mutex_);
  void dispatch() TENSAN_REQUIRES(mutex_);
  bool caller_may_run() const TENSAN_REQUIRES(mutex_);
  void notify_waiters() TENSAN_REQUIRES(mutex_);

  template <class Done>
  void block_until(const Done& done, WakeAt wake_at = WakeAt::kMilestone) TENSAN_REQUIRES(mutex_);
  void sleep(WakeAt wake_at) TENSAN_REQUIRES(mutex_);
  void hold_back(uint64_t sequence) TENSAN_REQUIRES(mutex_);
  void wait_in_task(Task& task, Task& marker) TENSAN_REQUIRES(mutex_);
  bool must_run_any_task() const TENSAN_REQUIRES(mutex_);
  void await_completion_in_task() TENSAN_REQUIRES(mutex_);
  void abandon_wait(Task& marker) TENSAN_REQUIRES(mutex_);
  std::string describe_deadlock(Task& marker) TENSAN_REQUIRES(mutex_);
  std::vector<Task*> find_cycle(Task& marker) TENSAN_REQUIRES(mutex_);

  void stop_threads() TENSAN_REQUIRES(mutex_);
  void restart_watchdog() noexcept TENSAN_REQUIRES(mutex_);
  void do_without_threads() TENSAN_REQUIRES(mutex_);
  void adopt_in_child() TENSAN_REQUIRES(mutex_);
  bool fail_orphaned_completions() TENSAN_REQUIRES(mutex_);

  Engine& engine_;
  const Options options_;
  const int thread_budget_;
  const bool keeps_push_traces_;
  std::unique_ptr<Auditor> auditor_;
  Intake intake_;
  WorkerPool pool_ TENSAN_GUARDED_BY(mutex_);
  Watchdog watchdog_ TENSAN_GUARDED_BY(mutex_);

  alignas(kCacheLineBytes) Mutex mutex_{LockRank::kEngine};
  Graph graph_ TENSAN_GUARDED_BY(mutex_);
  const std::unique_ptr<ReadyQueue> ready_ TENSAN_PT_GUARDED_BY(mutex_);
  std::vector<Task*> batch_ TENSAN_GUARDED_BY(mutex_);
  Intake::FreeList finished_ TENSAN_GUARDED_BY(mutex_);
  uint64_t started_count_ TENSAN_GUARDED_BY(mutex_) = 0;
  uint64_t finished_count_ TENSAN_GUARDED_BY(mutex_) = 0;
  uint64_t last_admitted_ TENSAN_GUARDED_BY(mutex_) = 0;
  int running_ TENSAN_GUARDED_BY(mutex_) = 0;  // Tasks inside their bodies.
  // Threads that are working on parallel loops, not counting the tasks' own threads.
  int borrowed_ TENSAN_GUARDED_BY(mutex_) = 0;
  FailureLog failures_ TENSAN_GUARDED_BY(mutex_);

  CondVar changed_;
  int sleepers_ TENSAN_GUARDED_BY(mutex_) = 0;  // Threads blocked on `changed_`.
  // The sleepers that must be woken after every push and every task, since they may have to run
  // one.
  int per_task_sleepers_ TENSAN_GUARDED_BY(mutex_) = 0;
  // When to wake a pusher that is being held back.
  uint64_t notify_at_finished_count_ TENSAN_GUARDED_BY(mutex_) = 0;
  uint64_t let_go_until_sequence_ TENSAN_GUARDED_BY(mutex_) = 0;
  // Nested waits that are asleep until a completion handle is used.
  int stalled_ TENSAN_GUARDED_BY(mutex_) = 0;
  std::vector<Barrier*> barriers_ TENSAN_GUARDED_BY(mutex_);
  std::vector<NestedWait> nested_waits_ TENSAN_GUARDED_BY(mutex_);

  bool shut_down_ TENSAN_GUARDED_BY(mutex_) = false;

  // What a forked child inherited.
  bool unused_since_fork_ TENSAN_GUARDED_BY(mutex_) = false;
  bool unchecked_child_ TENSAN_GUARDED_BY(mutex_) = false;
  // Tasks that were running on threads that stayed in the parent. They are never freed, and are
  // listed so that LeakSanitizer does not report them.
  std::vector<Task*> lost_tasks_ TENSAN_GUARDED_BY(mutex_);
  // Tasks whose completion handles may be on threads that stayed in the parent.
  std::vector<Task*> orphans_ TENSAN_GUARDED_BY(mutex_);
};

}  // namespace tensan::internal
