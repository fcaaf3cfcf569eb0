// The openmp-after-fork and mixed-openmp checks. A pool is detected by the threads that its runtime
// starts, so a runtime that has been paused, or never needed a thread, has no pool.
#pragma once

#include "tensan/checker/interpose/runtime/per_thread.h"
#include "tensan/checker/interpose/runtime/stacks.h"

namespace tensan::checker {

// Called by the thread that is starting `thread`.
void note_new_thread(ThreadRecord& thread, const CallSite& site);

// Call it in a forked child, before the other threads are marked as lost.
void note_abandoned_pools(const CapturedStack* fork);

// `entry` is the runtime's function, and `threads` the region's own request, or 0.
void check_openmp_region(const void* entry, unsigned threads);

inline constinit thread_local bool has_abandoned_pool = false;
inline void before_openmp_region(const void* entry, unsigned threads) {
  if (has_abandoned_pool) check_openmp_region(entry, threads);
}

}  // namespace tensan::checker
