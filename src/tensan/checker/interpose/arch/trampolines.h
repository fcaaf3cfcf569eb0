// The functions that each processor's .S file defines, and those that it calls.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensan/checker/core/saved_call.h"

// NOLINTBEGIN(modernize-avoid-c-arrays)
extern "C" {

// An array of stubs, TENSAN_STUB_BYTES apart. Each jumps to the trampoline, with its number in a
// spare register. The trampoline first searches `tensan_bindings[number]` for a Binding that has a
// shortcut for this caller. Failing that, it saves the call and calls tensan_dispatch.
[[gnu::visibility("hidden")]] extern char tensan_stubs[];

// Returns a function for the trampoline to jump to, or null if the call has been made.
void* tensan_dispatch(uint32_t stub, tensan::checker::SavedCall& call);

// Calls `target` with the saved arguments, and stores its results. If an exception leaves it, the
// unwinder calls tensan_leave_call.
void tensan_forward(void* target, tensan::checker::SavedCall& call, size_t stack_words);

// Calls `function(argument)` on the stack that ends at `top`. An unwinder can walk from there back
// to the caller's stack.
void tensan_call_on_stack(void* argument, void (*function)(void*), void* top);
}
// NOLINTEND(modernize-avoid-c-arrays)
