// Everything that blocks a caller: waits, holding back a fast pusher, and the final drain.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <unordered_set>
#include <utility>

#include "tensan/base/text/text.h"
#include "tensan/diag/report.h"
#include "tensan/engine/audit/auditor.h"
#include "tensan/engine/core/core.h"
#include "tensan/engine/tasks/stall_report.h"

namespace tensan::internal {
namespace {

using namespace std::chrono_literals;

// A pushing thread with this many tasks unfinished is blocked until they are down to
// kResumeAt. That many tasks fit in a worker's CPU cache; with a larger backlog, cache misses
// would limit the worker.
constexpr uint64_t kHoldBackAt = 1024;
constexpr uint64_t kResumeAt = kHoldBackAt / 2;

// If no task finishes, the tasks may be waiting for the blocked pusher, so it is released for
// kPushesWhenLetGo pushes. That happens soon if no task is running, and later if one is, since the
// task may only be slow.
constexpr auto kPatienceWhileIdle = 50ms;
constexpr auto kPatienceWhileRunning = 1000ms;
constexpr uint64_t kPushesWhenLetGo = 8192;

// The backlog allowed to a scheduler that defers tasks (`shuffle`). It has no worker to keep up
// with, and a larger backlog gives it more orders to choose from.
constexpr size_t kMostPutOff = 8192;

[[noreturn]] void refuse_wait(const std::string& problem, const Task& task) {
  const std::string message = fmt::format("task {} {}", quote(task.name), problem);
  report(in_task(
      {.kind = kWaitInTask,
       .message = message,
       .stacks = {stack_at("", StackTrace::capture())},
       .hint = "move what follows the wait into a task of its own, which declares the variable"},
      remember(task)));
  throw Error(message);
}

std::string describe_cycle(const VarState& var, const std::vector<Task*>& cycle) {
  std::string text = "waits for " + describe(var) + ", which ";
  if (cycle.size() == 1) return text + "cannot be ready until the task itself has finished";
  for (const Task* task : cycle) {
    text += task == cycle.back() ? "needs this task to finish"
                                 : fmt::format("needs task {}, whose own wait ", quote(task->name));
  }
  return text;
}

}  // namespace

template <class Done>
void Core::block_until(const Done& done, WakeAt wake_at) {
  if (unused_since_fork_) adopt_in_child();
  admit_new_tasks();
  while (!done()) {
    if (pool_.enabled() && !ready_->empty()) pool_.wake_one();
    if (!ready_->empty() && caller_may_run()) {
      run(ready_->pop());
    } else if (!fail_orphaned_completions()) {
      const bool may_have_to_run =
          !pool_.enabled() || this_thread.is_working() || !orphans_.empty();
      sleep(may_have_to_run ? WakeAt::kEveryTask : wake_at);
    }
  }
  // This thread may have admitted or unblocked tasks that nobody else knows of.
  if (!ready_->empty()) dispatch();
}

// May return without sleeping. A pusher that came before publish() has woken nobody, so its task is
// admitted here.
void Core::sleep(WakeAt wake_at) {
  const int per_task = wake_at == WakeAt::kEveryTask ? 1 : 0;
  ++sleepers_;
  per_task_sleepers_ += per_task;
  pool_.publish();
  if (wake_at == WakeAt::kEveryTask && has_new_tasks()) {
    admit_new_tasks();
  } else {
    changed_.wait(mutex_);
  }
  per_task_sleepers_ -= per_task;
  --sleepers_;
  pool_.publish();
}

void Core::hold_back(uint64_t sequence) {
  while (graph_.size() > kMostPutOff && !ready_->empty() && caller_may_run()) run(ready_->pop());
  const uint64_t unfinished = graph_.size() + sequence - std::min(sequence, last_admitted_);
  if (unfinished < (pool_.enabled() ? kHoldBackAt : kMostPutOff + kHoldBackAt)) return;
  if (sequence < let_go_until_sequence_) return;

  const uint64_t target = finished_count_ + unfinished - kResumeAt;
  const auto caught_up = [&]() TENSAN_REQUIRES(mutex_) {
    if (notify_at_finished_count_ <= finished_count_ || notify_at_finished_count_ > target) {
      notify_at_finished_count_ = target;
    }
    return finished_count_ >= target;
  };
  ++sleepers_;
  auto stalled_for = 0ms;
  for (uint64_t before = finished_count_;
       !changed_.wait_for(mutex_, kPatienceWhileIdle, caught_up);) {
    stalled_for = std::exchange(before, finished_count_) == finished_count_
                      ? stalled_for + kPatienceWhileIdle
                      : 0ms;
    if (stalled_for >=
        (running_ > 0 || has_startable_task() ? kPatienceWhileRunning : kPatienceWhileIdle)) {
      let_go_until_sequence_ = sequence + kPushesWhenLetGo;
      break;
    }
  }
  --sleepers_;
}

void Core::wait(Var var) {
  const HiddenFromTsan hidden(auditing());
  const AuditedCall audited(auditor_.get());
  // Declared before the lock, so that the exceptions are destroyed after unlocking.
  Failures released;
  std::shared_ptr<Failure> failure;
  {
    MutexLock lock(mutex_);
    Task* task = this_thread.task_of(*this);
    Function<> no_body;
    Task& marker =
        *intake_.add(TaskKind::kWait, {.name = "wait", .writes = {var}}, no_body, {task}).task;
    ++marker.pins;
    marker.waiter = &this_thread;
    const std::shared_ptr<VarAudit> audit = marker.accesses()[0].var->audit;
    if (task != nullptr) {
      std::string problem;
      try {
        problem = describe_deadlock(marker);
        if (problem.empty()) wait_in_task(*task, marker);
      } catch (const std::bad_alloc&) {
        abandon_wait(marker);
        throw;
      }
      if (!problem.empty()) {
        abandon_wait(marker);
        lock.unlock();
        refuse_wait(problem, *task);
      }
    } else {
      if (pool_.enabled() && !unused_since_fork_ && !this_thread.is_working()) {
        admit_new_tasks();
        pool_.wake_if_needed();
        pool_.assist(marker);
      }
      block_until([&] { return marker.state == TaskState::kDone; });
    }
    if (auditing()) auditor_->waited_for(audit, marker, task);
    failure = marker.failure;
    unpin(marker);
    if (failure) released = failures_.release_unused();
  }
  if (failure) rethrow(failure);
}

// Says why the wait at `marker`, which a task has begun, can never end. Empty if it can.
std::string Core::describe_deadlock(Task& marker) {
  admit_new_tasks();
  const std::vector<Task*> cycle = find_cycle(marker);
  return cycle.empty() ? "" : describe_cycle(*marker.accesses()[0].var, cycle);
}

// The marker stays in its variable's queue, but leaves any error there for a later wait.
void Core::abandon_wait(Task& marker) {
  marker.waiter = nullptr;
  unpin(marker);
  check_invariants();
}

void Core::wait_all() {
  const HiddenFromTsan hidden(auditing());
  const AuditedCall audited(auditor_.get());
  if (const Task* task = this_thread.task_of(*this)) {
    refuse_wait("calls wait_all, which waits for the task itself", *task);
  }
  retry_deletions();
  // Declared before the lock, so that the exceptions are destroyed after unlocking.
  Failures released;
  std::shared_ptr<Failure> failure;
  {
    const MutexLock lock(mutex_);
    admit_new_tasks();
    Barrier barrier = {.last_root = last_admitted_, .remaining = graph_.size()};
    barriers_.push_back(&barrier);
    block_until([&] { return barrier.remaining == 0; });
    std::erase(barriers_, &barrier);
    if (auditing()) auditor_->waited_for_all(barrier.last_root);
    failure = failures_.take_for_wait_all(last_admitted_);
    released = failures_.release_unused();
  }
  if (failure) rethrow(failure);
}

// Detects deadlock among nested waits. If `marker` cannot finish before a task on this thread does,
// returns the chain of waiting tasks that leads to that task, and then the task itself. The wait
// that closes a cycle is the one that finds it.
std::vector<Task*> Core::find_cycle(Task& marker) {
  std::unordered_set<const Task*> visited;
  std::vector<Task*> path;
  const auto search = [&](const auto& self, Task& from) -> bool {
    mutex_.assert_held();
    for (Task* needed : Graph::predecessors(from)) {
      if (needed->state != TaskState::kRunning || !visited.insert(needed).second) continue;
      path.push_back(needed);
      if (this_thread.is_running(*needed)) return true;
      for (const NestedWait& wait : nested_waits_) {
        if (wait.task == needed && self(self, *wait.marker)) return true;
      }
      path.pop_back();
    }
    return false;
  };
  search(search, marker);
  return path;
}

// A wait inside a task. This may be the only thread, so it runs the tasks that it is waiting
// for. It runs no others: an unrelated task, nested on this stack, could need the waiting
// task to finish.
void Core::wait_in_task(Task& task, Task& marker) {
  // A marker that is done has taken its variable's error, which running out of memory would lose.
  if (marker.state == TaskState::kDone) return;
  const std::vector<Task*> needed = Graph::predecessors(marker);
  nested_waits_.push_back({&task, &marker});
  for (Task* each : needed) ++each->pins;
  pool_.wake_if_needed();
  notify_waiters();

  for (size_t i = 0; i < needed.size(); ++i) {
    Task* next = needed[i];
    while (next->state != TaskState::kDone) {
      admit_new_tasks();
      if (next->state == TaskState::kReady) {
        Task& chosen = ready_->choose_among(std::span(needed).subspan(i));
        ready_->remove(chosen);
        run(chosen);
      } else if (!fail_orphaned_completions()) {
        if (next->state == TaskState::kAwaitingCompletion) {
          await_completion_in_task();
        } else {
          sleep(WakeAt::kEveryTask);
        }
      }
      pool_.wake_if_needed();
      // The other schedulers run one task at a time, and the task that used a completion handle may
      // not have finished yet.
      while (options_.engine != EngineKind::kThreaded && computing_tasks() > 0) {
        sleep(WakeAt::kEveryTask);
      }
    }
    unpin(*next);
  }
  std::erase_if(nested_waits_, [&](const NestedWait& wait) { return wait.marker == &marker; });
}

// The last resort of a task that awaits a completion handle: during a fork or an exit, or once a
// thread has failed to start.
bool Core::must_run_any_task() const {
  return !pool_.can_add_spares() && busy_threads() <= 0 && !ready_->empty();
}

// Sleeps until a completion handle may have been used. Any other task may be the one to use
// it, and every thread may be waiting like this one. So spare workers run tasks meanwhile,
// under any scheduler.
void Core::await_completion_in_task() {
  if (must_run_any_task()) return run(ready_->pop());
  ++stalled_;
  pool_.wake_if_needed();
  if (!must_run_any_task()) sleep(WakeAt::kEveryTask);  // A spare may just have failed to start.
  --stalled_;
}

std::optional<uint64_t> Core::progress() const {
  if (running_ == 0 && (sleepers_ == 0 || graph_.size() == 0)) return std::nullopt;
  return started_count_ + finished_count_;
}

Finding Core::describe_stall() {
  admit_new_tasks();
  return internal::describe_stall(graph_, options_.hang_timeout_s, barriers_.size());
}

void Core::shut_down(Shutdown reason) noexcept {
  const HiddenFromTsan hidden(auditing());
  // At exit, do nothing if a task called exit(), or (below) in a forked child that has not used the
  // engine: the work that it inherited is for the parent to finish.
  if (reason == Shutdown::kExit && this_thread.is_working()) return;
  const AuditedCall audited(auditor_.get());
  if (reason == Shutdown::kDestroy) retry_deletions();
  MutexLock lock(mutex_);
  if (reason == Shutdown::kExit && unused_since_fork_) return;

  const auto is_drained = [&]() TENSAN_REQUIRES(mutex_) {
    admit_new_tasks();
    if (reason == Shutdown::kDestroy) return graph_.size() == 0 && orphans_.empty();
    // A task that is waiting, with nothing left to run, can only be waiting for a completion.
    return ready_->empty() && computing_tasks() <= 0 &&
           std::ranges::none_of(nested_waits_, [](const NestedWait& wait) {
             return wait.marker->state == TaskState::kDone;
           });
  };
  block_until(is_drained, WakeAt::kEveryTask);
  if (auditing()) auditor_->waited_for_all(last_admitted_);
  if (running_ == 0) {
    if (auditing()) auditor_->executors().disable();
    stop_threads();
    shut_down_ = true;
    pool_.disable();
    pool_.restart();
    notify_waiters();  // They must now run their tasks themselves.
  }

  check_invariants();
  const Failures lost = failures_.take_unthrown();
  lock.unlock();
  for (const auto& failure : lost) report_lost(*failure);
}

}  // namespace tensan::internal
