// What a back end for traces supplies. The build links libunwind.cpp or libgcc.cpp.
#pragma once

#include "tensan/base/sync/fork_gate.h"

namespace tensan::internal {

// Stores return addresses, beginning at most kUnwinderFrames before the caller's own frame. Returns
// how many, or a negative number.
int unwind(void** frames, int capacity);
inline constexpr int kUnwinderFrames = 1;

// Pass it to call unwind(). libunwind takes locks with signals blocked, and a child that inherits
// one hangs for good. unwinder_gate.cpp defines it for the library, and the checker has its own.
ForkGate& unwinder_gate();

// The message of the Error whose trace this thread is taking, in case the back end crashes.
inline constinit thread_local const char* message_being_traced = nullptr;

}  // namespace tensan::internal
