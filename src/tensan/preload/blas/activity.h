// Which BLAS call each thread is in, for crash reports and for fork-during-blas.
#pragma once

#include "tensan/contracts/call.h"
#include "tensan/diag/writer.h"
#include "tensan/preload/support/interpose.h"

namespace tensan::preload {

// Whether the call is large enough that OpenBLAS would share it among its threads.
bool uses_threads(const contracts::Call& call, int64_t largest_extent);

class BlasRoutine;
struct SavedCall;

struct BlasCall {
  const BlasRoutine* routine = nullptr;  // Null for no call.
  const SavedCall* saved = nullptr;
  const void* return_address = nullptr;
};

// Returns the one that it replaces.
BlasCall set_blas_call(const BlasCall& call);
bool is_in_blas_call();

// A large call counts from start to end, so that one fork finds the fault. A smaller one counts
// only while its threads have work, which not every build of OpenBLAS lets us see. Returns false,
// and needs no end, if the thread is using the pool already.
bool begin_using_pool(const Frame* caller);
void end_using_pool();

// For a crash report. Async-signal-safe.
void describe_blas_call(internal::Writer& out);

// Fork handlers. OpenBLAS's own stops its pool, and hangs if a call is using that. The first of
// these must run just before it: a handler of the program's may wait for calls to end.
void before_blas_fork_handler();
void after_blas_fork_handler();

}  // namespace tensan::preload
