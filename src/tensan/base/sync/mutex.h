// The library's ordinary lock. Two other kinds exist for special cases: an OwnerLock works in a
// signal handler, and a ForkGate orders nothing as far as TSan can tell.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "tensan/base/build.h"
#include "tensan/base/sync/annotations.h"
#include "tensan/base/sync/rank.h"

namespace tensan::internal {

// A checked build aborts if a thread takes mutexes out of their order of rank.
class TENSAN_LOCKABLE Mutex {
 public:
  constexpr explicit Mutex(LockRank rank) : rank_(rank) {}

  LockRank rank() const { return rank_; }

  void lock() TENSAN_ACQUIRES() {
    if constexpr (kChecked) note_locked();
    mutex_.lock();
  }
  bool try_lock() TENSAN_TRIES_TO_ACQUIRE {
    if (!mutex_.try_lock()) return false;
    if constexpr (kChecked) note_locked();
    return true;
  }
  void unlock() TENSAN_RELEASES() {
    if constexpr (kChecked) note_unlocked();
    mutex_.unlock();
  }

  // Tells the thread-safety analysis that this thread holds the mutex. A checked build verifies it.
  void assert_held() const TENSAN_ASSERTS_HELD {
    if constexpr (kChecked) check_held();
  }

  // For fork handlers, which hold the mutexes of several engines at once and so skip the rank
  // check. While this thread holds any mutex this way, assert_held() passes for every mutex.
  void lock_for_fork();
  void unlock_after_fork();

 private:
  friend class CondVar;

  void note_locked() const;
  void note_unlocked() const;
  void check_held() const;

  std::mutex mutex_;
  const LockRank rank_;
};

// Holds a mutex until the end of the scope, or until unlock().
class TENSAN_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) TENSAN_ACQUIRES(mutex) : mutex_(&mutex) { mutex_->lock(); }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() TENSAN_RELEASES() {
    if (mutex_ != nullptr) mutex_->unlock();
  }

  void unlock() TENSAN_RELEASES() {
    mutex_->unlock();
    mutex_ = nullptr;
  }

 private:
  Mutex* mutex_;
};

// Asserts that the caller holds a mutex. Unlike assert_held(), it allows a MutexUnlock in its
// scope.
class TENSAN_SCOPED_LOCKABLE MutexHeld {
 public:
  explicit MutexHeld(Mutex& mutex) TENSAN_ACQUIRES(mutex) TENSAN_NO_THREAD_SAFETY_ANALYSIS {
    mutex.assert_held();
  }
  MutexHeld(const MutexHeld&) = delete;
  MutexHeld& operator=(const MutexHeld&) = delete;
  ~MutexHeld() TENSAN_RELEASES() {}  // A defaulted one would lose the annotation.
};

// Lets go of a held mutex until the end of the scope.
class TENSAN_SCOPED_LOCKABLE MutexUnlock {
 public:
  explicit MutexUnlock(Mutex& mutex) TENSAN_RELEASES(mutex) : mutex_(mutex) { mutex_.unlock(); }
  MutexUnlock(const MutexUnlock&) = delete;
  MutexUnlock& operator=(const MutexUnlock&) = delete;
  ~MutexUnlock() TENSAN_RELEASES() { mutex_.lock(); }

 private:
  Mutex& mutex_;
};

class CondVar {
 public:
  using Clock = std::chrono::steady_clock;

  // Both may wake spuriously. wait_until returns false once `time` has passed.
  void wait(Mutex& mutex) TENSAN_REQUIRES(mutex);
  bool wait_until(Mutex& mutex, Clock::time_point time) TENSAN_REQUIRES(mutex);

  // Waits until `is_done()`, or for `patience`, and returns the last answer of `is_done`.
  template <class Duration, class IsDone>
  bool wait_for(Mutex& mutex, Duration patience, const IsDone& is_done)
      TENSAN_REQUIRES(mutex) TENSAN_NO_THREAD_SAFETY_ANALYSIS {
    const auto limit = Clock::now() + std::chrono::ceil<Clock::duration>(patience);
    while (!is_done()) {
      if (!wait_until(mutex, limit)) return is_done();
    }
    return true;
  }

  void notify_one() noexcept { condition_.notify_one(); }
  void notify_all() noexcept { condition_.notify_all(); }

  // In a forked child, forgets the waiters that stayed in the parent. It skips the destructor,
  // which would wait for them.
  void reset_in_child();

 private:
  std::condition_variable condition_;
};

}  // namespace tensan::internal
