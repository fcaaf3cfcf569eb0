#include "tensan/engine/worker_pool.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "tensan/diag/crash/signal_stack.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/text.h"
#include "tensan/diag/thread.h"
#include "tensan/engine/core.h"
#include "tensan/engine/loop.h"

namespace tensan::internal {
namespace {

using namespace std::chrono_literals;

// An idle worker polls for about as long as waking it would take. Polling seldom lets a fast
// pusher collect a batch.
constexpr auto kSpinTime = 50us;
constexpr auto kPollInterval = 4us;

// While tasks finish faster than this, a second worker would only fight the first for the lock.
// It stands by instead, and looks again after kStandByTime.
constexpr auto kTinyTaskTime = 600ns;
constexpr auto kStandByTime = 250us;
constexpr uint64_t kTasksPerCheckpoint = 32;

}  // namespace

WorkerPool::WorkerPool(Core& core, int size, size_t stack_bytes)
    : core_(core), size_(size), stack_bytes_(stack_bytes) {
  threads_.reserve(static_cast<size_t>(size));
}

void WorkerPool::disable() {
  size_ = 0;
  may_start_ = false;
  publish();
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
    return nullptr;
  };
  pthread_t thread;
  const int status = start_thread(thread, stack_bytes_, main, this);
  if (status == 0) {
    threads_.push_back(thread);
    ++watching_;
  }
  return status;
}

// A pusher adds its task and then reads this flag; a worker sets the flag and then looks for
// tasks. Both are sequentially consistent, so one of them sees the other.
void WorkerPool::publish() noexcept {
  const bool has_idle = asleep_ > 0 || may_grow();
  const bool needed = !enabled() || (watching_ == 0 && has_idle);
  if (needs_wake_.load(std::memory_order_relaxed) != needed) needs_wake_.store(needed);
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
    may_start_ = false;  // Make do; with none, callers run the tasks.
    size_ = std::min(size_, static_cast<int>(threads_.size()));
  }
  publish();
}

void WorkerPool::wake_if_needed() noexcept {
  publish();
  if (has_work()) wake_one();
}

bool WorkerPool::may_grow() const {
  return may_start_ && std::cmp_less(threads_.size(), size_ + core_.spares_needed());
}

void WorkerPool::work() {
  const HiddenFromTsan hidden;
  const ShownToTsan unless_auditing(!core_.auditing());
  name_this_thread("tensan-worker");
  prepare_thread(kWorkerStackSetting);
  Lock lock(core_.mutex());
  --watching_;
  publish();

  Checkpoint checkpoint = {Clock::now(), core_.finished_count()};
  while (!stopped()) {
    if (active() > 1 && tasks_are_tiny(checkpoint)) {
      stand_by(lock, checkpoint);
    } else if (help_with_loop(lock)) {
      continue;
    } else if (Task* task = core_.take_startable_task()) {
      const bool more_work = has_work();
      if (more_work) wake_one();
      core_.run(lock, *task, /*team_size=*/more_work ? 1 : core_.unused_budget());
    } else if (!spin(lock)) {
      sleep(lock);
    }
  }
}

bool WorkerPool::has_work() const {
  return core_.has_startable_task() ||
         (core_.worker_may_start() && std::ranges::any_of(loops_, &Loop::has_unclaimed_chunks));
}

bool WorkerPool::tasks_are_tiny(Checkpoint& checkpoint) const {
  const uint64_t finished = core_.finished_count() - checkpoint.finished;
  if (finished < kTasksPerCheckpoint) return false;
  const Clock::time_point now = Clock::now();
  const Clock::duration elapsed = now - checkpoint.time;
  checkpoint = {now, core_.finished_count()};
  return loops_.empty() && elapsed < kTinyTaskTime * static_cast<int64_t>(finished);
}

void WorkerPool::stand_by(Lock& lock, Checkpoint& checkpoint) {
  ++watching_;
  ++standing_by_;
  publish();
  do {
    stand_by_ended_.wait_for(lock, kStandByTime);
  } while (!stopped() && active() > 0 && tasks_are_tiny(checkpoint));
  --standing_by_;
  --watching_;
  publish();
}

// Returns whether there may be work. One worker spins at a time.
bool WorkerPool::spin(Lock& lock) {
  if (spinning_) return false;
  spinning_ = true;
  spinner_wanted_.store(false, std::memory_order_relaxed);
  ++watching_;
  publish();
  const bool may_start = core_.worker_may_start();
  lock.unlock();

  const Clock::time_point start = Clock::now();
  Clock::time_point next_poll = start + kPollInterval;
  for (auto now = start; now < start + kSpinTime; now = Clock::now()) {
    if (spinner_wanted_.load(std::memory_order_relaxed)) break;
    if (now >= next_poll) {
      if (may_start && core_.has_new_tasks()) break;
      next_poll = now + kPollInterval;
    }
    cpu_relax();
  }

  lock.lock();
  spinning_ = false;
  --watching_;
  publish();
  return stopped() || has_work();
}

void WorkerPool::sleep(Lock& lock) {
  ++asleep_;
  publish();
  if (has_work()) {
    --asleep_;
  } else {
    wakeup_.wait(lock, [&] { return wakeups_ > 0 || stopped(); });
    if (wakeups_ > 0) {
      --wakeups_;
      --watching_;
    } else {
      --asleep_;
    }
  }
  publish();
}

void WorkerPool::share(Lock& lock, Loop& loop) {
  try {
    loops_.push_back(&loop);
    stand_by_ended_.notify_all();
    wake_one();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the caller works alone.
  }
  lock.unlock();
  loop.work();
  lock.lock();
  std::erase(loops_, &loop);
  helper_left_.wait(lock, [&] { return loop.helpers == 0; });
}

bool WorkerPool::help_with_loop(Lock& lock) {
  if (loops_.empty() || !core_.worker_may_start()) return false;
  const auto found = std::ranges::find_if(loops_, &Loop::has_unclaimed_chunks);
  if (found == loops_.end()) return false;

  Loop& loop = **found;
  ++loop.helpers;
  core_.borrow_threads(1);
  wake_one();
  lock.unlock();
  loop.work();
  lock.lock();
  core_.return_threads(1);
  if (--loop.helpers == 0) helper_left_.notify_all();
  return true;
}

void WorkerPool::stop(Lock& lock) {
  ++stops_;
  spinner_wanted_.store(true, std::memory_order_relaxed);
  wakeup_.notify_all();
  stand_by_ended_.notify_all();

  // Whoever comes first joins the threads; nobody adds to them while the pool is stopped.
  helper_left_.wait(lock, [&] { return !joining_; });
  joining_ = true;
  lock.unlock();
  for (const pthread_t thread : threads_) pthread_join(thread, nullptr);
  lock.lock();
  threads_.clear();
  joining_ = false;
  helper_left_.notify_all();
  publish();
}

void WorkerPool::restart(bool wake) noexcept {
  --stops_;
  wake ? wake_if_needed() : publish();
}

void WorkerPool::reset_in_child() {
  threads_.clear();
  loops_.clear();
  watching_ = asleep_ = standing_by_ = wakeups_ = stops_ = 0;
  spinning_ = joining_ = false;
  // They may count waiters that no longer exist, which would also make destroying them hang.
  std::construct_at(&wakeup_);
  std::construct_at(&stand_by_ended_);
  std::construct_at(&helper_left_);
  publish();
}

}  // namespace tensan::internal
