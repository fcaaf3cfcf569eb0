#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "tensan/diag/finding.h"
#include "tensan/diag/tsan.h"
#include "tensan/engine/engine.h"
#include "tensan/engine/failures.h"
#include "tensan/engine/graph.h"
#include "tensan/engine/intake.h"
#include "tensan/engine/ready_queue.h"
#include "tensan/engine/thread_context.h"
#include "tensan/engine/watchdog.h"
#include "tensan/engine/worker_pool.h"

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
    kDestroy,  // Waits for completions too, since their handles point here.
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
  std::mutex& mutex() { return mutex_; }
  bool has_new_tasks() const { return intake_.has_tasks(); }  // Needs no lock.
  int unused_budget() const { return thread_budget_ - busy_threads(); }
  int spares_needed() const { return stalled_ > 0 ? static_cast<int>(nested_waits_.size()) : 0; }
  bool worker_may_start() const {
    return pool_.enabled() ? unused_budget() > 0 : stalled_ > 0 && busy_threads() <= 0;
  }
  bool has_startable_task() const {
    return worker_may_start() && (!ready_->empty() || has_new_tasks());
  }
  Task* take_startable_task();
  // `team_size` is the default for OpenMP regions that the task starts; 0 leaves it alone.
  void run(Lock& lock, Task& task, int team_size = 0);
  void borrow_threads(int count) { borrowed_ += count; }
  void return_threads(int count) { borrowed_ -= count; }
  uint64_t finished_count() const { return finished_count_; }

  // For the Watchdog, which holds the lock. The count changes whenever a task starts or finishes,
  // and is absent while no task is running and nobody waits for one.
  std::optional<uint64_t> progress() const;
  Finding describe_stall();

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

  int computing_tasks() const { return running_ - static_cast<int>(nested_waits_.size()); }
  int busy_threads() const { return computing_tasks() + borrowed_; }
  void retry_deletions();
  void admit_new_tasks();
  void route_unblocked();
  void set_failure(Task& task, std::shared_ptr<Failure> failure);
  void finish(Task& task);
  void retire(Task& task);
  void unpin(Task& task);
  void recycle(Task& task);
  void dispatch(Lock& lock);
  bool caller_may_run() const;
  void notify_waiters();

  template <class Done>
  void block_until(Lock& lock, const Done& done);
  void sleep(Lock& lock, bool keen);
  void hold_back(Lock& lock, uint64_t sequence);
  void wait_in_task(Lock& lock, Task& task, Task& marker);
  void await_completion_in_task(Lock& lock);
  std::vector<Task*> find_cycle(Task& marker);

  void stop_threads(Lock& lock);
  void restart_watchdog() noexcept;
  void adopt_in_child();
  bool fail_orphaned_completions();

  Engine& engine_;
  const Options options_;
  const int thread_budget_;
  const bool keeps_push_traces_;
  std::unique_ptr<Auditor> auditor_;
  Intake intake_;
  WorkerPool pool_;
  Watchdog watchdog_;

  alignas(kCacheLineBytes) std::mutex mutex_;
  Graph graph_;
  const std::unique_ptr<ReadyQueue> ready_;
  std::vector<Task*> batch_;
  Intake::FreeList finished_;
  uint64_t started_count_ = 0;
  uint64_t finished_count_ = 0;
  uint64_t last_admitted_ = 0;
  int running_ = 0;   // Tasks inside their bodies.
  int borrowed_ = 0;  // Threads in parallel loops, other than those tasks' own.
  FailureLog failures_;

  std::condition_variable changed_;
  int sleepers_ = 0;                       // Threads blocked on `changed_`.
  int keen_sleepers_ = 0;                  // Those of them that look again after every task.
  uint64_t notify_at_finished_count_ = 0;  // For a pusher that is held back.
  uint64_t let_go_until_sequence_ = 0;
  int stalled_ = 0;  // Nested waits that are asleep until a completion handle is used.
  std::vector<Barrier*> barriers_;
  std::vector<NestedWait> nested_waits_;

  bool shut_down_ = false;

  // What a forked child inherited.
  bool unused_since_fork_ = false;
  bool unchecked_child_ = false;
  std::vector<Task*> lost_tasks_;  // They were running on threads that are gone.
  std::vector<Task*> orphans_;     // Their completion handles may be on threads that are gone.
};

}  // namespace tensan::internal
