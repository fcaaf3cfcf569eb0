#include "tensan/engine/core/worker_pool.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "tensan/base/arch/processor.h"
#include "tensan/base/assert.h"
#include "tensan/base/system/thread.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/crash/signal_stack.h"
#include "tensan/diag/fail.h"
#include "tensan/engine/core/core.h"
#include "tensan/engine/threads/loop.h"
#include "tensan/engine/threads/openmp.h"

namespace tensan::internal {
namespace {

using namespace std::chrono_literals;

// An idle worker spins for about as long as waking it would take. It polls at intervals, which lets
// a fast pusher build up a batch.
constexpr auto kSpinTime = 50us;
constexpr auto kPollInterval = 4us;

// While tasks finish faster than this, a second worker would only fight the first for the lock.
// It stands by instead, and looks again after kStandByTime.
constexpr auto kTinyTaskTime = 600ns;
constexpr auto kStandByTime = 250us;
constexpr uint64_t kTasksPerCheckpoint = 32;

// Spins, without the lock, until `counter` changes. Returns false if kSpinTime passed first.
bool spin_until_changed(Mutex& mutex, const Atomic<uint64_t>& counter) TENSAN_REQUIRES(mutex) {
  const uint64_t before = counter.load(std::memory_order_relaxed);
  const auto has_changed = [&] { return counter.load(std::memory_order_relaxed) != before; };
  mutex.unlock();
  const auto limit = std::chrono::steady_clock::now() + kSpinTime;
  while (!has_changed() && std::chrono::steady_clock::now() < limit) arch::relax();
  // Spin for the lock too: the thread that changed the counter is about to unlock, and blocking
  // would cost a wake-up.
  for (int i = 0; i < 1000; ++i, arch::relax()) {
    if (mutex.try_lock()) return has_changed();
  }
  mutex.lock();
  return has_changed();
}

// Whether the wait cannot end before the loop does. Only then is it safe for the waiting thread to
// run chunks: any other loop might need a lock that the thread holds, or take longer than the wait.
bool holds_up(const Loop& loop, Task& marker) {
  Task* task = loop.task();
  return task != nullptr && task->sequence < marker.sequence &&
         std::ranges::count(task->accesses(), marker.accesses()[0].var, &Access::var) > 0;
}

// Allows a margin, because the main thread's stack is smaller than its limit by the size of the
// arguments and the environment.
bool has_stack_like_a_worker(size_t worker_bytes) {
  constinit thread_local size_t own_bytes = 0;
  if (pthread_attr_t attributes;
      own_bytes == 0 && pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstacksize(&attributes, &own_bytes);
    pthread_attr_destroy(&attributes);
  }
  return own_bytes >= worker_bytes / 16 * 15;
}

}  // namespace

WorkerPool::WorkerPool(Core& core, int size, size_t stack_bytes)
    : core_(core), size_(size), stack_bytes_(stack_bytes) {
  threads_.reserve(static_cast<size_t>(size));
}

void WorkerPool::disable() {
  TENSAN_DCHECK(threads_.empty() && needs_wake());
  size_ = 0;
  may_add_spares_ = false;
}

void WorkerPool::start() {
  if (const int status = enabled() && !stopped() ? start_worker() : 0; status != 0) {
    fail("cannot start a worker with worker_stack_kb={}: {}", stack_bytes_ / 1024,
         errno_text(status));
  }
  publish();
}

int WorkerPool::start_worker() noexcept {
  const auto main = [](void* pool) -> void* {
    static_cast<WorkerPool*>(pool)->work();
    release_openmp_team();
    return nullptr;
  };
  try {
    threads_.emplace_back();
  } catch (const std::bad_alloc&) {
    return ENOMEM;  // Spare workers go beyond the room that the constructor reserved.
  }
  const int status = start_thread(threads_.back(), stack_bytes_, main, this);
  if (status == 0) {
    ++watching_;
  } else {
    threads_.pop_back();
  }
  return status;
}

// A pusher adds its task and then reads needs_wake_; a thread that is about to sleep sets that flag
// and then looks for tasks. Both are sequentially consistent, so one of them sees the other.
void WorkerPool::publish() noexcept {
  TENSAN_DCHECK(watching_ >= 0 && asleep_ >= 0 && standing_by_ >= 0 && wakeups_ >= 0);
  const bool needed = is_unwatched();
  if (needs_wake_.load(std::memory_order_relaxed) != needed) needs_wake_.store(needed);
}

bool WorkerPool::is_unwatched() const {
  core_.mutex().assert_held();
  return !enabled() || core_.has_per_task_sleepers() ||
         (watching_ == 0 && (asleep_ > 0 || std::cmp_less(threads_.size(), size_)));
}

void WorkerPool::wake_one() noexcept {
  if (spinning_) spinner_wanted_.store(true, std::memory_order_relaxed);
  if (watching_ > 0 || stopped()) return;
  if (asleep_ > 0) {
    --asleep_;
    ++watching_;
    ++wakeups_;
    wakeup_.notify_one();
  } else if (may_grow() && start_worker() != 0) {
    // Make do with the workers that exist. If there are none, callers run the tasks.
    may_add_spares_ = false;
    size_ = std::min(size_, static_cast<int>(threads_.size()));
  }
  publish();
}

void WorkerPool::wake_if_needed() noexcept {
  if (has_work()) wake_one();
}

bool WorkerPool::may_grow() const {
  core_.mutex().assert_held();
  return std::cmp_less(threads_.size(), size_ + (may_add_spares_ ? core_.spares_needed() : 0));
}

void WorkerPool::work() {
  const HiddenFromTsan hidden;
  const ShownToTsan unless_auditing(!core_.auditing());
  name_this_thread("tensan-worker");
  prepare_thread(kWorkerStackSetting);
  const MutexLock lock(core_.mutex());
  --watching_;
  publish();

  Checkpoint checkpoint = {Clock::now(), core_.finished_count()};
  while (!stopped()) {
    if (active() > 1 && tasks_are_tiny(checkpoint)) {
      stand_by(checkpoint);
    } else if (help_with_loop()) {
      continue;
    } else if (Task* task = core_.take_startable_task()) {
      const bool more_work = has_work();
      // Wake no worker for the sake of a deletion: it ends before one could wake, and the next task
      // may then reuse the freed memory.
      if (more_work && task->kind != TaskKind::kDelete) wake_one();
      core_.run(*task, /*team_size=*/more_work ? 1 : core_.unused_budget());
    } else if (!spin()) {
      sleep();
    }
  }
}

bool WorkerPool::has_work() const {
  core_.mutex().assert_held();
  return core_.has_startable_task() ||
         (core_.worker_may_start() && std::ranges::any_of(loops_, &Loop::has_unclaimed_chunks));
}

bool WorkerPool::tasks_are_tiny(Checkpoint& checkpoint) const {
  core_.mutex().assert_held();
  const uint64_t finished = core_.finished_count() - checkpoint.finished;
  if (finished < kTasksPerCheckpoint) return false;
  const Clock::time_point now = Clock::now();
  const Clock::duration elapsed = now - checkpoint.time;
  checkpoint = {now, core_.finished_count()};
  return loops_.empty() && elapsed < kTinyTaskTime * static_cast<int64_t>(finished);
}

void WorkerPool::stand_by(Checkpoint& checkpoint) {
  core_.mutex().assert_held();
  ++watching_;
  ++standing_by_;
  publish();
  do {
    stand_by_ended_.wait_until(core_.mutex(), Clock::now() + kStandByTime);
  } while (!stopped() && active() > 0 && tasks_are_tiny(checkpoint));
  --standing_by_;
  --watching_;
  publish();
}

// Returns whether there may be work. One worker spins at a time.
bool WorkerPool::spin() {
  const MutexHeld held(core_.mutex());
  if (spinning_) return false;
  spinning_ = true;
  spinner_wanted_.store(false, std::memory_order_relaxed);
  ++watching_;
  publish();
  const bool may_start = core_.worker_may_start();
  {
    const MutexUnlock unlock(core_.mutex());

    const Clock::time_point start = Clock::now();
    Clock::time_point next_poll = start + kPollInterval;
    for (auto now = start; now < start + kSpinTime; now = Clock::now()) {
      if (spinner_wanted_.load(std::memory_order_relaxed)) break;
      if (now >= next_poll) {
        if (may_start && core_.has_new_tasks()) break;
        next_poll = now + kPollInterval;
      }
      arch::relax();
    }
  }
  spinning_ = false;
  --watching_;
  publish();
  return stopped() || has_work();
}

void WorkerPool::sleep() {
  core_.mutex().assert_held();
  ++asleep_;
  publish();
  if (has_work()) {
    --asleep_;
  } else {
    while (wakeups_ == 0 && !stopped()) wakeup_.wait(core_.mutex());
    if (wakeups_ > 0) {
      --wakeups_;
      --watching_;
    } else {
      --asleep_;
    }
  }
  publish();
}

void WorkerPool::share(Loop& loop) {
  const MutexHeld held(core_.mutex());
  try {
    loops_.push_back(&loop);
    stand_by_ended_.notify_all();
    if (assisted_wait_ != nullptr && holds_up(loop, *assisted_wait_)) {
      alert_assistant();
    } else {
      wake_one();
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the caller works alone.
  }
  {
    const MutexUnlock unlock(core_.mutex());
    loop.work();
  }
  std::erase(loops_, &loop);
  if (loop.helpers > 0) spin_until_changed(core_.mutex(), helpers_left_);
  while (loop.helpers > 0) helper_left_.wait(core_.mutex());
}

bool WorkerPool::help_with_loop(Task* marker) {
  const MutexHeld held(core_.mutex());
  if (loops_.empty() || !core_.worker_may_start()) return false;
  const auto found = std::ranges::find_if(loops_, [&](const Loop* loop) {
    return loop->has_unclaimed_chunks() && (marker == nullptr || holds_up(*loop, *marker));
  });
  if (found == loops_.end()) return false;

  Loop& loop = **found;
  ++loop.helpers;
  core_.borrow_threads(1);
  if (core_.unused_budget() > 0) wake_one();
  {
    const MutexUnlock unlock(core_.mutex());
    loop.work(Loop::End::kBack);
  }
  core_.return_threads(1);
  if (--loop.helpers == 0) {
    helper_left_.notify_all();
    helpers_left_.fetch_add(1, std::memory_order_relaxed);
  }
  return true;
}

// The waiting thread helps because waking a worker, and later this thread, would take as long as a
// short loop does.
void WorkerPool::assist(Task& marker) {
  core_.mutex().assert_held();
  if (assisted_wait_ != nullptr || size_ < 2 || !has_stack_like_a_worker(stack_bytes_)) return;
  assisted_wait_ = &marker;
  for (bool alerted = true; marker.state != TaskState::kDone;) {
    if (help_with_loop(&marker)) continue;
    if (!alerted || core_.unused_budget() <= 0) break;
    alerted = spin_until_changed(core_.mutex(), alerts_);
  }
  assisted_wait_ = nullptr;
  wake_if_needed();
}

void WorkerPool::stop() {
  const MutexHeld held(core_.mutex());
  ++stops_;
  wakeup_.notify_all();  // Those that spin or stand by look again in a moment anyway.

  // If several threads call stop(), the first joins the workers. No worker starts while the
  // pool is stopped.
  while (joining_) helper_left_.wait(core_.mutex());
  joining_ = true;
  {
    const MutexUnlock unlock(core_.mutex());
    for (const pthread_t thread : threads_) pthread_join(thread, nullptr);
  }
  threads_.clear();
  joining_ = false;
  helper_left_.notify_all();
  publish();
}

void WorkerPool::restart() noexcept {
  TENSAN_DCHECK(stops_ > 0);
  --stops_;
}

void WorkerPool::check_invariants() const noexcept {
  TENSAN_DCHECK(wakeups_ + standing_by_ + (spinning_ ? 1 : 0) <= watching_);
  TENSAN_DCHECK(std::cmp_less_equal(watching_ + asleep_, threads_.size()));
  TENSAN_DCHECK(stopped() || !joining_);
  TENSAN_DCHECK(needs_wake() == is_unwatched());
}

void WorkerPool::reset_in_child() {
  threads_.clear();
  loops_.clear();
  assisted_wait_ = nullptr;
  watching_ = asleep_ = standing_by_ = wakeups_ = stops_ = 0;
  spinning_ = joining_ = false;
  wakeup_.reset_in_child();
  stand_by_ended_.reset_in_child();
  helper_left_.reset_in_child();
  publish();
}

}  // namespace tensan::internal
