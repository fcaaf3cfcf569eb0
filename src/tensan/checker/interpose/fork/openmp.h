// openmp-after-fork and mixed-openmp. A pool is known by the threads that its runtime starts, so
// one that has been paused, or that never needed a thread, is no pool.
#pragma once

#include "tensan/checker/interpose/runtime/per_thread.h"
#include "tensan/checker/interpose/runtime/stacks.h"

namespace tensan::checker {

// Called by the thread that is starting `thread`.
void note_new_thread(ThreadRecord& thread, const CallSite& site);

// In a child, while the other threads still count as live.
void note_abandoned_pools(const Origin* fork);

// `entry` is the runtime's function, and `threads` the region's own request, or 0.
void check_openmp_region(const void* entry, unsigned threads);

inline constinit thread_local bool has_abandoned_pool = false;
inline void before_openmp_region(const void* entry, unsigned threads) {
  if (has_abandoned_pool) check_openmp_region(entry, threads);
}

}  // namespace tensan::checker
