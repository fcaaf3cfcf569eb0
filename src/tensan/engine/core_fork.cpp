// The Core's part in a fork. fork.cpp describes the whole.

#include <cstdio>
#include <memory>

#include "tensan/engine/core.h"
#include "tensan/engine/thread.h"

namespace tensan::internal {

void Core::pause() {
  Lock lock(mutex_);
  pool_.stop(lock);
  while (running_ > 0) sleep(lock, /*keen=*/true);
}

void Core::resume() {
  Lock lock(mutex_);
  pool_.restart();
  notify_waiters();
  if (!pool_.enabled() && !unused_since_fork_) dispatch(lock);  // Pushes made during the pause.
}

void Core::lock_for_fork() {
  mutex_.lock();
  intake_.mutex().lock();
}

void Core::unlock_after_fork() {
  intake_.mutex().unlock();
  mutex_.unlock();
}

// Forgets the other threads. It starts nothing, since most children only exec.
void Core::reset_in_child() {
  pool_.reset_in_child();
  if (tsan_lost_this_child()) {
    unchecked_child_ = true;
    pool_.disable();
  }
  std::construct_at(&changed_);
  sleepers_ = keen_sleepers_ = held_back_ = borrowed_ = 0;
  barriers_.clear();
  std::erase_if(nested_waits_,
                [](const auto& wait) { return !this_thread.is_running(*wait.task); });
  failures_.disown();
  unused_since_fork_ = true;

  for (Task* task = graph_.oldest(); task != nullptr; task = task->newer) {
    if (task->state == TaskState::kRunning && !this_thread.is_running(*task)) {
      // Pinned for good: its body is in an unknown state, and must not be destroyed.
      ++task->pins;
      --running_;
      task->state = TaskState::kAwaitingCompletion;
      task->has_completion = true;
      lost_tasks_.push_back(task);
    }
    if (task->state == TaskState::kAwaitingCompletion) {
      ++task->pins;
      orphans_.push_back(task);
    }
  }
}

void Core::adopt_in_child() {
  unused_since_fork_ = false;
  if (!unchecked_child_) return;
  std::fputs(
      "tensan: note: TSan does not check this process, because other threads were alive when it "
      "was forked; its tasks run on the calling thread\n",
      stderr);
}

// The thread that would have finished such a task is probably gone. Unless the forking thread has
// used the handle by the time somebody would block, the task fails.
bool Core::fail_orphaned_completions() {
  if (orphans_.empty() || busy_threads() > 0 || !ready_->empty()) return false;
  for (Task* task : std::exchange(orphans_, {})) {
    if (std::exchange(task->has_completion, false)) {
      set_failure(*task, make_failure(*task, "was unfinished on another thread at the fork"));
      finish(*task);
    }
    unpin(*task);
  }
  return true;
}

}  // namespace tensan::internal
