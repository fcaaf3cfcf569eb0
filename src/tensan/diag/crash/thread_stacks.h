#pragma once

#include <ucontext.h>

#include "tensan/findings/finding.h"

namespace tensan::internal {

// Implements print_thread_stacks(). `own_caller` is the return address at which the calling
// thread's stack starts, or null to leave that thread out.
void list_threads(void* own_caller) noexcept;

// The same for a signal handler, whose thread's stack starts at `context`.
void list_threads(const ucontext_t& context) noexcept;

// For a signal handler: prints a finding whose stacks are those of every thread.
void print_with_all_stacks(const FindingView& finding, const ucontext_t& context) noexcept;

}  // namespace tensan::internal
