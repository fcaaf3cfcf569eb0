// Where each thread took the locks that it holds.
#pragma once

#include <atomic>
#include <optional>

#include "tensan/checker/core/lock_sites.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/checker/interpose/runtime/per_thread.h"

namespace tensan::checker {

using AllLockSites = PerThread<LockSites, Part::kLockSites>;

// Starts the deadlock check, unless it is turned off or something else intercepts locking too.
void start_watching_locks();

LockSites* begin_noting_locks();

// Null if this thread's locks are not being watched.
inline LockSites* own_lock_sites() {
  if (OwnWork::is_under_way()) return nullptr;
  LockSites* const sites = AllLockSites::own_if_used();
  return sites != nullptr ? sites : begin_noting_locks();
}

// Gives nothing if the thread was not seen to take the lock.
std::optional<StackId> where_taken(const void* lock, pid_t thread);

// Some programs use a mutex as a semaphore, which one thread takes and another releases. Its owner
// then says nothing about who will release it.
void note_handed_over(const void* mutex);
bool was_handed_over(const void* mutex);

}  // namespace tensan::checker
