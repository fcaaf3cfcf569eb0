#pragma once

#include <cstddef>

// Calls `function(argument)` on another stack, in a frame that an unwinder can leave.
extern "C" void tensan_call_on_stack(void* argument, void (*function)(void*), void* top);

namespace tensan::preload {

// The thread may be on a coroutine's stack, or a signal's, with no room for a report.
inline constexpr size_t kReportStackBytes = size_t{1} << 20;

}  // namespace tensan::preload
