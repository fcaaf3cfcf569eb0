// The Core's part in a fork. fork.cpp describes the whole.

#include <cstdio>

#include "tensan/base/sync/fork.h"
#include "tensan/engine/audit/auditor.h"
#include "tensan/engine/core/core.h"

namespace tensan::internal {

// Undone by pool_.restart().
void Core::stop_threads() {
  notify_waiters();  // A stalled waiter must learn that there will be no spare workers.
  pool_.stop();
  while (running_ > 0) sleep(WakeAt::kEveryTask);
  if (auditing()) {
    const MutexUnlock unlock(mutex_);
    auditor_->executors().stop();
  }
  watchdog_.stop();  // Last, so that it reports a task that never finishes.
}

void Core::pause() {
  const HiddenFromTsan hidden(auditing());
  const MutexLock lock(mutex_);
  stop_threads();
}

void Core::resume() {
  const HiddenFromTsan hidden(auditing());
  const MutexLock lock(mutex_);
  pool_.restart();
  notify_waiters();
  if (unused_since_fork_ || pool_.stopped()) return;
  restart_watchdog();
  pool_.wake_if_needed();
  // Run the tasks that other threads pushed during the pause. Not under `shuffle`, whose order must
  // not depend on that.
  if (!pool_.enabled() && options_.engine != EngineKind::kShuffle) dispatch();
}

void Core::restart_watchdog() noexcept {
  try {
    if (!shut_down_ && !unchecked_child_) watchdog_.start();
  } catch (const Error& error) {
    std::fprintf(stderr, "tensan: %s\n", error.what());
  }
}

void Core::lock_for_fork() {
  const HiddenFromTsan hidden(auditing());
  mutex_.lock_for_fork();
  intake_.mutex().lock_for_fork();
  if (auditing()) auditor_->executors().mutex().lock_for_fork();
}

void Core::unlock_after_fork() {
  const HiddenFromTsan hidden(auditing());
  mutex_.assert_held();
  check_invariants();
  if (auditing()) auditor_->executors().mutex().unlock_after_fork();
  intake_.mutex().unlock_after_fork();
  mutex_.unlock_after_fork();
}

// Forgets the other threads. It starts nothing, since most children only exec.
void Core::reset_in_child() {
  const HiddenFromTsan hidden(auditing());
  mutex_.assert_held();
  sleepers_ = per_task_sleepers_ = stalled_ = borrowed_ = 0;
  pool_.reset_in_child();
  watchdog_.reset_in_child();
  if (auditing()) {
    auditor_->guard().reset_in_child();
    auditor_->executors().reset_in_child();
  }
  if (tsan_lost_this_child()) do_without_threads();
  changed_.reset_in_child();
  barriers_.clear();
  std::erase_if(nested_waits_,
                [](const auto& wait) { return !this_thread.is_running(*wait.task); });
  failures_.disown();
  unused_since_fork_ = true;

  for (Task* task = graph_.oldest(); task != nullptr; task = task->newer) {
    // The waiter stayed in the parent. Its marker must not consume an error that no
    // wait would throw.
    if (task->waiter != &this_thread) task->waiter = nullptr;
    if (task->state == TaskState::kRunning && !this_thread.is_running(*task)) {
      // Never unpinned: the task's body is in an unknown state, and must not be destroyed.
      ++task->pins;
      --running_;
      task->state = TaskState::kAwaitingCompletion;
      if (!std::exchange(task->has_completion, true) && auditing())
        auditor_->completion_issued(*task);
      lost_tasks_.push_back(task);
    }
    if (task->state == TaskState::kAwaitingCompletion) {
      ++task->pins;
      orphans_.push_back(task);
    }
  }
}

// For a child that TSan no longer follows. TSan ends such a process if it starts a thread.
void Core::do_without_threads() {
  unchecked_child_ = true;
  pool_.disable();
  if (auditing()) auditor_->executors().disable();
}

void Core::adopt_in_child() {
  unused_since_fork_ = false;
  restart_watchdog();
  if (!unchecked_child_) return;
  std::fputs(
      "tensan: note: TSan does not check this process, because other threads were alive when it "
      "was forked; its tasks run on the calling thread\n",
      stderr);
}

// In a forked child, fails the tasks whose completion handles are probably on threads that stayed
// in the parent. That is put off until a thread would block, in case the forking thread uses the
// handle. Returns whether there were any such tasks.
bool Core::fail_orphaned_completions() {
  if (orphans_.empty() || busy_threads() > 0 || !ready_->empty()) return false;
  for (Task* task : std::exchange(orphans_, {})) {
    if (std::exchange(task->has_completion, false)) {
      if (auditing()) auditor_->completion_used(*task);
      set_failure(*task, make_failure(*task, "was unfinished on another thread at the fork"));
      finish(*task);
    }
    unpin(*task);
  }
  return true;
}

}  // namespace tensan::internal
