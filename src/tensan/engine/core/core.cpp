// Admitting, running and finishing tasks.

#include "tensan/engine/core/core.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "tensan/base/assert.h"
#include "tensan/base/sync/fork.h"
#include "tensan/base/system/thread.h"
#include "tensan/diag/crash/last_words.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/options_internal.h"
#include "tensan/diag/output/output.h"
#include "tensan/diag/task_context.h"
#include "tensan/engine/audit/auditor.h"
#include "tensan/engine/tasks/invoke.h"
#include "tensan/engine/tasks/tsan_reports.h"
#include "tensan/engine/threads/blas_threads.h"
#include "tensan/engine/threads/loop.h"
#include "tensan/engine/threads/openmp.h"

namespace tensan::internal {
namespace {

// How often a pushing thread checks whether it is too far ahead of the workers.
constexpr uint64_t kPushesPerCheck = 256;

int choose_thread_budget(const Options& options) {
  return options.workers > 0 ? options.workers : available_cpus();
}

bool keeps_push_traces(const Options& options) {
  if (options.push_traces != Toggle::kAuto) return options.push_traces == Toggle::kOn;
  return kChecked || options.engine == EngineKind::kAudit;
}

std::optional<TaskContext> running_task() noexcept {
  if (this_thread.frame == nullptr) return std::nullopt;
  const Task& task = *this_thread.frame->task;
  return TaskContext{task.name, task.pushed_at()};
}

std::unique_ptr<Auditor> make_auditor(const Options& options) {
  const HiddenFromTsan hidden;
  return std::make_unique<Auditor>(options);
}

void check_pages(const VarSpec& spec) {
  const auto page_bytes = static_cast<size_t>(getpagesize());
  if (reinterpret_cast<uintptr_t>(spec.memory.data()) % page_bytes != 0 ||
      spec.memory.size() % page_bytes != 0) {
    fail("variable {} has owns_pages, but its memory is not whole pages of {} bytes",
         quote(spec.name), page_bytes);
  }
}

}  // namespace

Core::Core(Engine& engine, const Options& options)
    : engine_(engine),
      options_(validated(options)),
      thread_budget_(choose_thread_budget(options)),
      keeps_push_traces_(keeps_push_traces(options)),
      auditor_(options.engine == EngineKind::kAudit ? make_auditor(options) : nullptr),
      pool_(*this, options.engine == EngineKind::kThreaded ? thread_budget_ : 0,
            static_cast<size_t>(options.worker_stack_kb) * 1024),
      watchdog_(*this, options.hang_timeout_s),
      ready_(make_ready_queue(options)) {}

void Core::start() {
  set_task_provider(running_task);
  report_settings();  // A bad suppressions file is refused now, not at the first finding.
  if (options_.engine == EngineKind::kShuffle) {
    offer_replay("TENSAN_OPTIONS=" + shell_word(format_options(options_)));
  }
  // Setting the size makes OpenBLAS start its threads again after a fork.
  if (!tsan_lost_this_child()) limit_blas_threads(options_.blas_threads);
  const HiddenFromTsan hidden(auditing());
  const MutexLock lock(mutex_);
  if (tsan_lost_this_child()) {
    do_without_threads();
    return adopt_in_child();
  }
  watchdog_.start();
  pool_.start();
}

Core::~Core() {
  const HiddenFromTsan hidden(auditing());
  TENSAN_DCHECK(is_at_rest());
  finished_.delete_beyond(0);
  auditor_.reset();
}

Var Core::new_var(VarSpec spec) {
  if (spec.owns_pages) check_pages(spec);
  retry_deletions();
  const HiddenFromTsan hidden(auditing());
  auto audit = auditing() ? auditor_->var_created(spec, this_thread.task_of(*this)) : nullptr;
  return intake_.new_var(std::move(spec), std::move(audit));
}

void Core::note_access(Var var) {
  if (!auditing()) return;
  const HiddenFromTsan hidden;
  if (const auto audit = intake_.audit_of(var))
    auditor_->guard().note_access(audit, this_thread.task_of(*this));
}

void Core::push(TaskKind kind, const TaskSpec& spec, Function<>& body, void* push_site) {
  const HiddenFromTsan hidden(auditing());
  const AuditedCall audited(auditor_.get());
  const Task* parent = this_thread.task_of(*this);
  Intake::PushContext origin = {parent, push_site};
  if (keeps_push_traces_) origin.trace = std::make_unique<StackTrace>(StackTrace::capture(1));
  if (auditing()) origin.audit = Auditor::task_pushed(parent);
  const uint64_t sequence = intake_.add(kind, spec, body, std::move(origin)).sequence;

  // Usually a worker will come for the task. It is admitted at once if its priority must be
  // compared with others', or if a wait_all must learn of it before its parent finishes.
  const bool urgent = spec.priority != 0 || parent != nullptr;
  const bool check_lead = sequence % kPushesPerCheck == 0 && !this_thread.is_working();
  if (!urgent && !check_lead && !pool_needs_wake()) return;

  const MutexLock lock(mutex_);
  if (urgent) admit_new_tasks();
  dispatch();
  if (check_lead) hold_back(sequence);
}

// Destructors call this, so it does not throw for lack of memory.
void Core::delete_var(Var var, Function<>& on_delete, void* push_site) {
  try {
    push(TaskKind::kDelete, {.name = "delete_var", .writes = {var}}, on_delete, push_site);
  } catch (const std::bad_alloc&) {
    const HiddenFromTsan hidden(auditing());
    intake_.put_off_deletion(var, on_delete);
  }
}

void Core::retry_deletions() {
  const HiddenFromTsan hidden(auditing());
  Intake::Deletions deletions = intake_.take_deletions();
  Function<> on_delete;
  while (deletions.first != nullptr) {
    delete_var(intake_.pop_deletion(deletions, on_delete), on_delete, nullptr);
  }
}

// Makes sure that every task that can start will: wakes a worker, or runs tasks on this thread.
void Core::dispatch() {
  mutex_.assert_held();
  if (unused_since_fork_) adopt_in_child();
  if (pool_.enabled()) pool_.wake_one();
  // Checked again, because wake_one() disables a pool that cannot start a thread.
  if (!pool_.enabled()) {
    admit_new_tasks();
    while (!ready_->empty() && caller_may_run() && (shut_down_ || ready_->runs_unprompted())) {
      run(ready_->pop());
    }
  }
  // A waiting thread may have to run what is left, or start a spare worker for it.
  if (has_per_task_sleepers()) notify_waiters();
}

bool Core::caller_may_run() const {
  // A thread inside a parallel loop must run tasks itself: every worker may be in the same
  // loop, also waiting.
  if (pool_.enabled() && this_thread.in_loop) return true;
  // Tasks run one at a time: the thread that is running one will go on to the others.
  if (running_ > 0) return false;
  // The pool is stopped during a fork, which waits for the running tasks of every engine. A caller
  // inside such a task must therefore run tasks itself, instead of waiting for the fork to end.
  return pool_.stopped() ? this_thread.is_working() : !pool_.enabled();
}

void Core::admit_new_tasks() {
  mutex_.assert_held();
  if (!intake_.has_tasks()) return;
  intake_.exchange(batch_, finished_);
  constexpr size_t kLookAhead = 6;
  for (size_t i = 0; i < batch_.size(); ++i) {
    if (i + kLookAhead < batch_.size()) prefetch_pushed_fields(*batch_[i + kLookAhead]);
    Task* task = batch_[i];
    TENSAN_DCHECK(task->sequence > last_admitted_);
    last_admitted_ = task->sequence;
    for (Barrier* barrier : barriers_) {
      if (task->root <= barrier->last_root) ++barrier->remaining;
    }
    // After shutdown a push returns only when its task has run, so none is pending.
    if (auditing() && !shut_down_) auditor_->guard().admit(*task);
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
    if (task->waiter != nullptr) task->failure = failures_.take_for_wait(*task);
    retire(*task);
    pool_.alert_assistant();
    notify_waiters();
  }
}

Task* Core::take_startable_task() {
  if (!worker_may_start()) return nullptr;
  if (ready_->new_task_may_go_first()) admit_new_tasks();
  return ready_->empty() ? nullptr : &ready_->pop();
}

void Core::run(Task& task, int team_size) {
  TENSAN_DCHECK(task.state == TaskState::kReady && task.blockers == 0);
  task.state = TaskState::kRunning;
  ++running_;
  ++started_count_;
  if (!failures_.empty() && task.kind == TaskKind::kPlain) {
    task.failure = failures_.inherited_by(task);
  }
  const bool skip = task.failure != nullptr;

  const bool is_unchecked = unchecked_child_;
  std::shared_ptr<Failure> failure;
  {
    const MutexUnlock unlock(mutex_);
    if (team_size > 0) limit_openmp_team(team_size);
    if (is_unchecked) set_openmp_threads(1);  // TSan would end the process at a new thread.
    const TaskFrame frame = {&engine_, this, &task, this_thread.frame};
    if (auditing()) {
      failure = auditor_->execute(frame, skip);
    } else {
      const TsanTaskFrames frames(task);
      failure = invoke(frame, task.body, skip);
    }
  }

  TENSAN_DCHECK(running_ > 0);
  --running_;
  if (failure) {
    // If the exception destroyed the task's completion handle, the task has already failed for
    // that. Replace that failure, since the exception is the better explanation.
    if (task.failure) failures_.mark_thrown(*task.failure);
    set_failure(task, std::move(failure));
  }
  if (task.has_completion) {
    task.state = TaskState::kAwaitingCompletion;
    if (has_per_task_sleepers()) notify_waiters();
  } else {
    finish(task);
  }
}

void Core::set_failure(Task& task, std::shared_ptr<Failure> failure) {
  task.failure = failures_.add(task, std::move(failure));
  if (options_.engine == EngineKind::kShuffle) print_replay();
}

void Core::finish(Task& task) {
  const bool has_failed = task.failure != nullptr;
  if (task.kind == TaskKind::kDelete) {
    task.accesses()[0].var->failure.reset();
  } else if (has_failed) {
    failures_.spread(task);
  }
  retire(task);
  route_unblocked();
  if (has_failed) check_invariants();
}

void Core::retire(Task& task) {
  graph_.remove(task);
  ++finished_count_;
  if (task.kind == TaskKind::kDelete) intake_.release(*task.accesses()[0].var);

  bool notable = has_per_task_sleepers() || finished_count_ == notify_at_finished_count_;
  for (Barrier* barrier : barriers_) {
    if (task.root <= barrier->last_root && --barrier->remaining == 0) notable = true;
  }
  if (notable) notify_waiters();
  if (task.pins == 0) recycle(task);
}

void Core::unpin(Task& task) {
  TENSAN_DCHECK(task.pins > 0);
  if (--task.pins == 0 && task.state == TaskState::kDone) recycle(task);
}

void Core::recycle(Task& task) {
  TENSAN_DCHECK(task.state == TaskState::kDone && !task.has_completion);
  task.failure.reset();
  finished_.push(task);
}

void Core::notify_waiters() {
  if (sleepers_ > 0) changed_.notify_all();
}

Completion Core::defer_current_task() {
  const HiddenFromTsan hidden(auditing());
  if (auditing()) disown_new_threads();
  Task& task = *this_thread.task_of(*this);
  const MutexLock lock(mutex_);
  if (auditing()) auditor_->completion_issued(task);
  task.has_completion = true;
  ++task.pins;
  return {*this, task};
}

void Core::note_completion_moved(Task& task) const {
  if (!auditing()) return;
  const HiddenFromTsan hidden;
  Auditor::completion_handled(task);
}

void Core::complete(Task& task, std::shared_ptr<Failure> failure) {
  const HiddenFromTsan hidden(auditing());
  const MutexLock lock(mutex_);
  // Declared after the lock, so that it is destroyed first: once the lock is free, another thread
  // may destroy the engine.
  const AuditedCall audited(auditor_.get());
  // In a forked child the task may have been failed already.
  if (std::exchange(task.has_completion, false)) {
    if (auditing()) auditor_->completion_used(task);
    if (failure && !task.failure) set_failure(task, std::move(failure));
    if (task.state == TaskState::kAwaitingCompletion) finish(task);
  }
  unpin(task);
  dispatch();
}

void Core::share(Loop& loop) {
  const HiddenFromTsan hidden(auditing());
  const MutexLock lock(mutex_);
  const int own_thread = this_thread.task_of(*this) != nullptr ? 0 : 1;
  borrow_threads(own_thread);
  int team_mates = 0;
  if (options_.parallel == ParallelKind::kEngine && pool_.enabled()) {
    pool_.share(loop);
  } else {
    if (options_.parallel == ParallelKind::kOpenMp && !unchecked_child_) {
      team_mates = std::clamp(unused_budget(), 0, loop.chunk_count() - 1);
    }
    borrow_threads(team_mates);
    const MutexUnlock unlock(mutex_);
    if (const ShownToTsan shown(auditing()); team_mates > 0) {
      run_on_openmp(loop, team_mates + 1);
    } else {
      // Under `shuffle`, run the chunks backwards, so that one that relies on an earlier
      // chunk always fails.
      loop.work(options_.engine == EngineKind::kShuffle ? Loop::End::kBack : Loop::End::kFront);
    }
  }
  return_threads(own_thread + team_mates);
  pool_.wake_if_needed();
}

}  // namespace tensan::internal
