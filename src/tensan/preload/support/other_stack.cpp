#include "tensan/preload/support/other_stack.h"

#include <utility>

#include "tensan/base/memory.h"
#include "tensan/preload/core/arena.h"
#include "tensan/preload/support/sanitizers.h"

asm(R"(
  .pushsection .text
  .globl tensan_call_on_stack
  .hidden tensan_call_on_stack
  .type tensan_call_on_stack, @function
tensan_call_on_stack:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .popsection
)");

namespace tensan::preload {

// A sanitizer keeps track of stacks, and must not find the thread on a strange one.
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

}  // namespace tensan::preload
