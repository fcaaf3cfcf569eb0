// Which BLAS call each thread is in, for crash reports and for fork-during-blas.
#pragma once

#include "tensan/base/text/writer.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/contracts/call.h"
#include "tensan/diag/unwind/script_stack.h"

namespace tensan::checker {

// The array size, in elements, from which OpenBLAS is sure to run this routine on several threads.
// Returns contracts::kAll for the many routines where that is not known.
int64_t threading_threshold(std::string_view routine);

class BlasRoutine;
struct SavedCall;
struct Suspect;

struct BlasCall {
  const BlasRoutine* routine = nullptr;  // Null for no call.
  const SavedCall* saved = nullptr;
  Suspect* suspect = nullptr;
};

// Sets this thread's current call, and returns the previous one.
BlasCall set_blas_call(const BlasCall& call);
BlasCall current_blas_call();
bool is_in_blas_call();

// Marks this thread's call as multithreaded. That happens at the start of a call that is sure to
// use the pool, and otherwise when it first gives the pool work, which not every build of OpenBLAS
// lets us see. The mark stays until the call ends, so that a single fork is enough to find the
// fault. `can_hang_fork` is false if the pool is OpenMP's.
void begin_using_pool(const CallSite& caller, bool can_hang_fork);
inline constinit thread_local bool is_using_pool = false;
void end_using_pool();

// For when a callback or an error handler throws or jumps out.
void abandon_blas_call();

// For a crash report, which may come from a thread of the pool. Async-signal-safe.
void describe_blas_call(internal::Writer& out);
void find_blas_caller(internal::StackView& stack, internal::ScriptStack& script);

// Fork handlers. OpenBLAS's own handler stops its pool, and hangs if a call is using the pool.
// before_blas_fork_handler must run immediately before that handler and no earlier, because one of
// the program's handlers may wait for calls to end.
void before_blas_fork_handler();
void after_blas_fork_handler();

}  // namespace tensan::checker
