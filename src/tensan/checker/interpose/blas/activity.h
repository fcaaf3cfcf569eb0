// Which BLAS call each thread is in, for crash reports and for fork-during-blas.
#pragma once

#include "tensan/base/text/writer.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/contracts/call.h"
#include "tensan/diag/unwind/script_stack.h"

namespace tensan::checker {

// OpenBLAS is sure to share a call of the routine among its threads from this many elements in an
// array. For most routines that is not known, and it is contracts::kAll.
int64_t threading_threshold(std::string_view routine);

class BlasRoutine;
struct SavedCall;
struct Suspect;

struct BlasCall {
  const BlasRoutine* routine = nullptr;  // Null for no call.
  const SavedCall* saved = nullptr;
  Suspect* suspect = nullptr;
};

// Returns the one that it replaces.
BlasCall set_blas_call(const BlasCall& call);
BlasCall current_blas_call();
bool is_in_blas_call();

// A call counts as multithreaded from its start if it is sure to be, and otherwise from when it
// first gives the pool work, which not every build of OpenBLAS lets us see. It does until its end,
// so that one fork finds the fault. `can_hang_fork` is false for a pool of OpenMP's.
void begin_using_pool(const CallSite& caller, bool can_hang_fork);
inline constinit thread_local bool is_using_pool = false;
void end_using_pool();

// For when a callback or an error handler throws or jumps out.
void abandon_blas_call();

// For a crash report, which may come from a thread of the pool. Async-signal-safe.
void describe_blas_call(internal::Writer& out);
void find_blas_caller(internal::StackView& stack, internal::ScriptStack& script);

// Fork handlers. OpenBLAS's own stops its pool, and hangs if a call is using that. The first of
// these must run just before it: a handler of the program's may wait for calls to end.
void before_blas_fork_handler();
void after_blas_fork_handler();

}  // namespace tensan::checker
