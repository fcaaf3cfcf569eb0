// Which BLAS call each thread is in, for crash reports and for fork-during-blas.
#pragma once

#include "tensan/contracts/call.h"
#include "tensan/diag/writer.h"
#include "tensan/preload/support/interpose.h"

namespace tensan::preload {

void count_call();
void count_unknown_extents(uint64_t arrays);

// Whether the call is large enough that OpenBLAS would share it among its threads.
bool uses_threads(const contracts::Call& call, int64_t largest_extent);

// `threaded_from` is the caller's frame if the call uses the library's pool, and otherwise null.
// Returns the call that this one is inside, if any.
const contracts::Call* enter_blas_call(const contracts::Call& call, const Frame* threaded_from);
void leave_blas_call(const contracts::Call* outer, bool was_threaded);
bool is_in_blas_call();

// For a crash report. Async-signal-safe.
void describe_blas_call(internal::Writer& out);

// Fork handlers. OpenBLAS's own stops its pool, and hangs if a call is using that. The first of
// these must run just before it: a handler of the program's may wait for calls to end.
void before_blas_fork_handler();
void after_blas_fork_handler();

}  // namespace tensan::preload
