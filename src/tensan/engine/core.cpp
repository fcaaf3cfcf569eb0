// Admitting, running and finishing tasks.

#include "tensan/engine/core.h"

#include <algorithm>
#include <utility>

#include "tensan/diag/options_internal.h"
#include "tensan/engine/loop.h"
#include "tensan/engine/openmp.h"
#include "tensan/engine/thread.h"

namespace tensan::internal {
namespace {

// How often a pusher looks at how far ahead it is.
constexpr uint64_t kPushesPerCheck = 1024;

int choose_thread_budget(const Options& options) {
  return options.workers > 0 ? options.workers : available_cpus();
}

}  // namespace

Core::Core(Engine& engine, const Options& options)
    : engine_(engine),
      options_(validated(options)),
      thread_budget_(choose_thread_budget(options)),
      pool_(*this, options.engine == EngineKind::kThreaded ? thread_budget_ : 0,
            static_cast<size_t>(options.worker_stack_kb) * 1024),
      ready_(make_ready_queue(options)) {}

void Core::start() {
  const Lock lock(mutex_);
  pool_.start();
}

Core::~Core() { finished_.delete_beyond(0); }

void Core::push(TaskKind kind, const TaskSpec& spec, Function<>& body, void* push_site) {
  const Task* parent = this_thread.task_of(*this);
  const uint64_t sequence = intake_.add(kind, spec, body, parent, push_site).sequence;

  // Usually a worker will come for the task. It is admitted at once if its priority must be
  // compared with others', or if a wait_all must learn of it before its parent finishes.
  const bool urgent = spec.priority != 0 || parent != nullptr;
  const bool check_lead = sequence % kPushesPerCheck == 0 && !this_thread.is_working();
  if (!urgent && !check_lead && !pool_.needs_wake()) return;

  Lock lock(mutex_);
  if (urgent) admit_new_tasks();
  dispatch(lock);
  if (check_lead) hold_back(lock, sequence);
}

// Sees to it that whatever can start does.
void Core::dispatch(Lock& lock) {
  if (unused_since_fork_) adopt_in_child();
  if (pool_.enabled()) pool_.wake_one();
  if (pool_.enabled()) return;  // Waking disables a pool that cannot start a thread.

  admit_new_tasks();
  while (!ready_->empty() && caller_may_run()) run(lock, ready_->pop());
}

bool Core::caller_may_run() const {
  // The workers may all be in the caller's loop, waiting as it is.
  if (pool_.enabled() && this_thread.in_loop) return true;
  // One at a time: the thread that is running a task carries on with the rest.
  if (running_ > 0) return false;
  // A fork waits for the tasks of every engine, so one of them must not wait for the fork.
  return pool_.stopped() ? this_thread.is_working() : !pool_.enabled();
}

void Core::admit_new_tasks() {
  if (!intake_.has_tasks()) return;
  intake_.exchange(batch_, finished_);
  for (Task* task : batch_) {
    last_admitted_ = task->sequence;
    for (Barrier* barrier : barriers_) {
      if (task->root <= barrier->last_root) ++barrier->remaining;
    }
    graph_.add(*task);
  }
  batch_.clear();
  route_unblocked();
}

void Core::route_unblocked() {
  while (Task* task = graph_.pop_unblocked()) {
    if (task->kind != TaskKind::kWait) {
      task->state = TaskState::kReady;
      ready_->push(*task);
      continue;
    }
    // The error is taken here, in queue order, so that which tasks it skips is deterministic.
    // An unpinned marker's thread has given up waiting.
    if (task->pins > 0) task->failure = FailureLog::take_for_wait(*task->accesses()[0].var);
    retire(*task);
    notify_waiters();
  }
}

Task* Core::take_startable_task() {
  if (!has_spare_budget()) return nullptr;
  if (ready_->would_yield()) admit_new_tasks();
  return ready_->empty() ? nullptr : &ready_->pop();
}

void Core::run(Lock& lock, Task& task) {
  task.state = TaskState::kRunning;
  ++running_;
  if (!failures_.empty() && task.kind == TaskKind::kPlain) {
    task.failure = FailureLog::inherited_by(task);
  }
  const bool skip = task.failure != nullptr;

  lock.unlock();
  std::shared_ptr<Failure> failure = execute(task, skip);
  lock.lock();

  --running_;
  if (failure) {
    // Unwinding drops a completion handle; the exception is the better explanation.
    if (task.failure) task.failure->thrown = true;
    set_failure(task, std::move(failure));
  }
  if (task.has_completion) {
    task.state = TaskState::kAwaitingCompletion;
    if (keen_sleepers_ > 0) notify_waiters();
  } else {
    finish(task);
  }
}

std::shared_ptr<Failure> Core::execute(Task& task, bool skip) noexcept {
  std::shared_ptr<Failure> failure;
  const TaskFrame frame = {.core = this, .task = &task, .outer = this_thread.frame};
  const ThreadContext outer = std::exchange(this_thread, {.engine = &engine_, .frame = &frame});
  try {
    if (!skip && task.body) task.body();
  } catch (...) {
    failure = make_failure(task, std::current_exception());
  }
  task.body.reset();
  this_thread = outer;
  return failure;
}

void Core::set_failure(Task& task, std::shared_ptr<Failure> failure) {
  task.failure = failure;
  failures_.add(std::move(failure));
}

void Core::finish(Task& task) {
  if (task.kind == TaskKind::kDelete) {
    task.accesses()[0].var->failure.reset();
  } else if (task.failure) {
    failures_.spread(task);
  }
  retire(task);
  route_unblocked();
}

void Core::retire(Task& task) {
  graph_.remove(task);
  ++finished_count_;
  if (task.kind == TaskKind::kDelete) intake_.release(*task.accesses()[0].var);

  bool notable = keen_sleepers_ > 0 || (held_back_ > 0 && graph_.size() == kResumeAt);
  for (Barrier* barrier : barriers_) {
    if (task.root <= barrier->last_root && --barrier->remaining == 0) notable = true;
  }
  if (notable) notify_waiters();
  if (task.pins == 0) recycle(task);
}

void Core::unpin(Task& task) {
  if (--task.pins == 0 && task.state == TaskState::kDone) recycle(task);
}

void Core::recycle(Task& task) {
  task.failure.reset();
  finished_.push(task);
}

void Core::notify_waiters() {
  if (sleepers_ > 0) changed_.notify_all();
}

Completion Core::defer_current_task() {
  Task& task = *this_thread.task_of(*this);
  const Lock lock(mutex_);
  task.has_completion = true;
  ++task.pins;
  return {*this, task};
}

void Core::complete(Task& task, std::shared_ptr<Failure> failure) {
  Lock lock(mutex_);
  // In a forked child the task may have been failed already.
  if (std::exchange(task.has_completion, false)) {
    if (failure && !task.failure) set_failure(task, std::move(failure));
    if (task.state == TaskState::kAwaitingCompletion) finish(task);
  }
  unpin(task);
  dispatch(lock);
}

void Core::share(Loop& loop) {
  Lock lock(mutex_);
  const int own_thread = this_thread.task_of(*this) != nullptr ? 0 : 1;
  borrow_threads(own_thread);
  int team_mates = 0;
  if (options_.parallel == ParallelKind::kEngine && pool_.enabled()) {
    pool_.share(lock, loop);
  } else {
    if (options_.parallel == ParallelKind::kOpenMp && !unchecked_child_) {
      team_mates = std::clamp(thread_budget_ - busy_threads(), 0, loop.chunk_count() - 1);
    }
    borrow_threads(team_mates);
    lock.unlock();
    if (team_mates > 0) {
      run_on_openmp(loop, team_mates + 1);
    } else {
      loop.work();
    }
    lock.lock();
  }
  return_threads(own_thread + team_mates);
  if (pool_.enabled() && has_startable_task()) pool_.wake_one();
}

}  // namespace tensan::internal
