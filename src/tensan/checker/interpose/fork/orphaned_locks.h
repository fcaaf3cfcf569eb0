// The lock-held-at-fork check. A lock is "orphaned" if its holder does not exist in the forked
// child.
#pragma once

#include <pthread.h>

#include "tensan/checker/interpose/fork/fork.h"
#include "tensan/checker/interpose/runtime/session.h"

namespace tensan::checker {

inline bool may_be_orphaned() {
  return inheritance.fork != nullptr && checks.fork && !OwnWork::is_under_way();
}

using TimedLock = int (*)(pthread_rwlock_t*, clockid_t, const timespec*);

// Each reports the lock if it is orphaned. It returns the status of an attempt to take the lock, or
// EBUSY if the caller is to wait as usual.
int lock_in_child(pthread_mutex_t* mutex);
int lock_in_child(pthread_rwlock_t* lock, TimedLock wait_until);

}  // namespace tensan::checker
