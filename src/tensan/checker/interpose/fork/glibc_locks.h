// Reads glibc's locks, and tracks the one thing that they do not record: who their readers are.
#pragma once

#include <pthread.h>

#include "tensan/checker/core/lock_holds.h"
#include "tensan/checker/interpose/runtime/per_thread.h"

namespace tensan::checker {

template <class T>
T peek(const T& field) {
  return __atomic_load_n(&field, __ATOMIC_RELAXED);
}

inline bool is_taken(const pthread_mutex_t& mutex) { return peek(mutex.__data.__lock) != 0; }

// 0 if it is free, and for a moment after it is taken.
inline pid_t owner_of(const pthread_mutex_t& mutex) { return peek(mutex.__data.__owner); }
inline pid_t writer_of(const pthread_rwlock_t& lock) { return peek(lock.__data.__cur_writer); }

using AllHolds = PerThread<LockHolds, Part::kLocks>;

}  // namespace tensan::checker
