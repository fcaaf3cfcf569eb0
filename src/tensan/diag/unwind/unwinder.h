// The interface of a stack-unwinding back end. The build links libunwind.cpp or libgcc.cpp.
#pragma once

#include "tensan/base/sync/fork_gate.h"

namespace tensan::internal {

// Stores return addresses, beginning at most kUnwinderFrames before the caller's own frame. Returns
// how many, or a negative number.
int unwind(void** frames, int capacity);
inline constexpr int kUnwinderFrames = 1;

// Hold a Pass of this gate while calling unwind(). libunwind takes locks with signals blocked, and
// a forked child that inherits one of them hangs for ever. unwinder_gate.cpp defines the gate for
// the library, and the checker has its own.
ForkGate& unwinder_gate();

// The message of the Error whose trace this thread is taking, in case the back end crashes.
inline constinit thread_local const char* message_being_traced = nullptr;

}  // namespace tensan::internal
