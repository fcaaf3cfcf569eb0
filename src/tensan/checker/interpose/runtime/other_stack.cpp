#include "tensan/checker/interpose/runtime/other_stack.h"

#include <utility>

#include "tensan/base/memory.h"
#include "tensan/checker/core/arena.h"
#include "tensan/checker/interpose/runtime/sanitizers.h"

namespace tensan::checker {

// Does not switch under a sanitizer, which tracks stacks and must not find the thread on
// an unknown one.
void call_on_large_stack(void (*function)(const void*), const void* argument) {
  char* const stack =
      has_sanitizer_heap() ? nullptr : static_cast<char*>(internal::map_zeros(kReportStackBytes));
  if (stack == nullptr) return function(argument);
  std::pair job(function, argument);
  const auto run = [](void* given) {
    const auto& [callee, its_argument] = *static_cast<decltype(job)*>(given);
    callee(its_argument);
  };
  tensan_call_on_stack(&job, run, stack + kReportStackBytes);
  internal::unmap(stack, kReportStackBytes);
}

}  // namespace tensan::checker
