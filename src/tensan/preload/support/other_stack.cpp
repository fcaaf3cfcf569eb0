#include "tensan/preload/support/other_stack.h"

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
