// What a back end for traces supplies. The build links libunwind.cpp or libgcc.cpp.
#pragma once

namespace tensan::internal {

// Stores return addresses, beginning at most kUnwinderFrames before the caller's own frame. Returns
// how many, or a negative number.
int unwind(void** frames, int capacity);
inline constexpr int kUnwinderFrames = 1;

// The message of the Error whose trace this thread is taking, in case the back end crashes.
inline constinit thread_local const char* message_being_traced = nullptr;

}  // namespace tensan::internal
