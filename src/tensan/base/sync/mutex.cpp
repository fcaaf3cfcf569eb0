#include "tensan/base/sync/mutex.h"

#include <algorithm>
#include <array>
#include <memory>

#include "tensan/base/assert.h"

namespace tensan::internal {
namespace {

// The mutex of each rank that this thread holds, or null.
constinit thread_local std::array<const Mutex*, kLockRankCount> held_mutexes = {};
constinit thread_local int held_for_fork = 0;

auto held_at(LockRank rank) { return held_mutexes.begin() + static_cast<ptrdiff_t>(rank); }

// Wraps a mutex that is already held in the unique_lock that std::condition_variable needs, and
// leaves it locked on destruction.
struct LentLock : std::unique_lock<std::mutex> {
  explicit LentLock(std::mutex& mutex) : unique_lock(mutex, std::adopt_lock) {}
  ~LentLock() { release(); }
};

}  // namespace

void Mutex::note_locked() const {
  const bool is_taken_in_order_of_rank =
      std::all_of(held_at(rank_), held_mutexes.end(), [](auto* held) { return held == nullptr; });
  TENSAN_DCHECK(is_taken_in_order_of_rank);
  *held_at(rank_) = this;
}

void Mutex::note_unlocked() const {
  TENSAN_DCHECK(*held_at(rank_) == this);
  *held_at(rank_) = nullptr;
}

void Mutex::check_held() const {
  const bool holds_the_mutex = *held_at(rank_) == this || held_for_fork > 0;
  TENSAN_DCHECK(holds_the_mutex);
}

void Mutex::lock_for_fork() {
  mutex_.lock();
  ++held_for_fork;
}

void Mutex::unlock_after_fork() {
  TENSAN_DCHECK(held_for_fork > 0);
  --held_for_fork;
  mutex_.unlock();
}

void CondVar::wait(Mutex& mutex) {
  mutex.assert_held();
  LentLock lock(mutex.mutex_);
  condition_.wait(lock);
}

bool CondVar::wait_until(Mutex& mutex, Clock::time_point time) {
  mutex.assert_held();
  LentLock lock(mutex.mutex_);
  return condition_.wait_until(lock, time) == std::cv_status::no_timeout;
}

void CondVar::reset_in_child() { std::construct_at(&condition_); }

}  // namespace tensan::internal
