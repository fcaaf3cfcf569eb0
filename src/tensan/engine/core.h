#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "tensan/engine/engine.h"
#include "tensan/engine/failures.h"
#include "tensan/engine/graph.h"
#include "tensan/engine/intake.h"
#include "tensan/engine/ready_queue.h"
#include "tensan/engine/thread_context.h"
#include "tensan/engine/worker_pool.h"

namespace tensan::internal {

// The engine behind every scheduler. A task goes from the Intake into the Graph, from there into
// the ReadyQueue, and is run by a worker or, when the pool is disabled, by a calling thread.
//
// One lock guards all but the Intake. It is never held while the user's code runs.
// core.cpp runs tasks, core_wait.cpp blocks callers, and core_fork.cpp handles fork and exit.
class Core {
 public:
  Core(Engine& engine, const Options& options);
  ~Core();

  static Core& of(Engine& engine) { return *engine.core_; }

  // For Engine, Completion and parallel_for. These take the lock.
  void start();
  Var new_var(VarSpec spec) { return intake_.new_var(std::move(spec)); }
  void push(TaskKind kind, const TaskSpec& spec, Function<>& body, void* push_site);
  Completion defer_current_task();
  void complete(Task& task, std::shared_ptr<Failure> failure);
  void wait(Var var);
  void wait_all();
  void share(Loop& loop);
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
  bool has_spare_budget() const { return busy_threads() < thread_budget_; }
  bool has_startable_task() const {
    return has_spare_budget() && (!ready_->empty() || has_new_tasks());
  }
  Task* take_startable_task();
  void run(Lock& lock, Task& task);
  void borrow_threads(int count) { borrowed_ += count; }
  void return_threads(int count) { borrowed_ -= count; }
  uint64_t finished_count() const { return finished_count_; }

 private:
  // A pusher with this many tasks unfinished is held back until they are down to kResumeAt.
  static constexpr size_t kHoldBackAt = 8192;
  static constexpr size_t kResumeAt = kHoldBackAt / 2;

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

  int busy_threads() const { return running_ + borrowed_ - static_cast<int>(nested_waits_.size()); }
  void admit_new_tasks();
  void route_unblocked();
  std::shared_ptr<Failure> execute(Task& task, bool skip) noexcept;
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
  std::vector<Task*> find_cycle(Task& marker);

  void adopt_in_child();
  bool fail_orphaned_completions();

  Engine& engine_;
  const Options options_;
  const int thread_budget_;
  Intake intake_;
  WorkerPool pool_;

  alignas(kCacheLineBytes) std::mutex mutex_;
  Graph graph_;
  const std::unique_ptr<ReadyQueue> ready_;
  std::vector<Task*> batch_;
  Intake::FreeList finished_;
  uint64_t finished_count_ = 0;
  uint64_t last_admitted_ = 0;
  int running_ = 0;   // Tasks inside their bodies.
  int borrowed_ = 0;  // Threads in parallel loops, other than those tasks' own.
  FailureLog failures_;

  std::condition_variable changed_;
  int sleepers_ = 0;       // Threads blocked on `changed_`.
  int keen_sleepers_ = 0;  // Those of them that look again after every task.
  int held_back_ = 0;
  std::vector<Barrier*> barriers_;
  std::vector<NestedWait> nested_waits_;

  // What a forked child inherited.
  bool unused_since_fork_ = false;
  bool unchecked_child_ = false;
  std::vector<Task*> lost_tasks_;  // They were running on threads that are gone.
  std::vector<Task*> orphans_;     // Their completion handles may be on threads that are gone.
};

}  // namespace tensan::internal
