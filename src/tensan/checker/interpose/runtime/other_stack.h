#pragma once

#include <cstddef>

#include "tensan/checker/interpose/arch/trampolines.h"

namespace tensan::checker {

// The thread may be on a small stack, such as a coroutine's or a signal's, with no room for a
// report or for the loader.
inline constexpr size_t kReportStackBytes = size_t{1} << 20;

// Calls `function(argument)` on a stack of that size, if there can be one.
void call_on_large_stack(void (*function)(const void*), const void* argument);

template <class Function>
void on_large_stack(const Function& function) {
  call_on_large_stack([](const void* given) { (*static_cast<const Function*>(given))(); },
                      &function);
}

}  // namespace tensan::checker
