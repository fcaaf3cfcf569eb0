#include "tensan/checker/interpose/runtime/other_stack.h"

#include <csignal>
#include <utility>

#include "tensan/base/memory.h"
#include "tensan/base/sys.h"
#include "tensan/checker/core/arena.h"
#include "tensan/checker/interpose/runtime/sanitizers.h"

namespace tensan::checker {

// Does not switch under a sanitizer, which tracks stacks and must not find the thread on
// an unknown one.
void call_on_large_stack(void (*function)(const void*), const void* argument) {
  char* const stack =
      has_sanitizer_heap() ? nullptr : static_cast<char*>(internal::map_zeros(kReportStackBytes));
  if (stack == nullptr) return function(argument);
  struct Job {
    void (*function)(const void*);
    const void* argument;
    stack_t spare_signal_stack;
    stack_t signal_stack = {};
  } job = {function, argument, {.ss_sp = stack, .ss_flags = 0, .ss_size = kReportStackBytes / 4}};
  TENSAN_SYSCALL(sigaltstack, nullptr, &job.signal_stack);
  const auto run = [](void* given) {
    Job& own = *static_cast<Job*>(given);
    // If we came from the signal stack, the kernel now takes it to be unused. A later signal would
    // overwrite the frames that are there.
    const bool has_left_signal_stack =
        (std::exchange(own.signal_stack.ss_flags, 0) & SS_ONSTACK) != 0;
    if (has_left_signal_stack) TENSAN_SYSCALL(sigaltstack, &own.spare_signal_stack, nullptr);
    own.function(own.argument);
    if (has_left_signal_stack) TENSAN_SYSCALL(sigaltstack, &own.signal_stack, nullptr);
  };
  tensan_call_on_stack(&job, run, stack + kReportStackBytes);
  internal::unmap(stack, kReportStackBytes);
}

}  // namespace tensan::checker
