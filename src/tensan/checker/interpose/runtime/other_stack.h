#pragma once

#include <cstddef>

#include "tensan/checker/interpose/arch/trampolines.h"

namespace tensan::checker {

// Runs code on a temporary large stack. The thread may be on a small one, such as a coroutine's or
// a signal stack, with no room for a report or for the loader.
inline constexpr size_t kReportStackBytes = size_t{1} << 20;

// Calls `function(argument)` on a new stack of kReportStackBytes, or on the current stack if
// it cannot switch.
void call_on_large_stack(void (*function)(const void*), const void* argument);

template <class Function>
void on_large_stack(const Function& function) {
  call_on_large_stack([](const void* given) { (*static_cast<const Function*>(given))(); },
                      &function);
}

}  // namespace tensan::checker
