// The trampolines for x86-64. trampolines.h describes them.

// Offsets in a SavedCall.
#define FLOATS 48
#define INTEGER_RESULT 112
#define FLOAT_RESULTS 120
#define FRAME_POINTER 144
#define STACK_ARGUMENTS 160

// Offsets in a Binding.
#define CALLERS_BEGIN 0
#define CALLERS_END 8
#define NEXT 16
#define SHORTCUT 24

  .macro stub number
  mov $(\number), %r11d
  jmp tensan_trampoline
  .endm

#include "tensan/checker/interpose/arch/stubs.inc"

  .macro push_frame
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .endm

  .macro pop_frame
  leave
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  .endm

  .macro load_arguments saved
  mov 0(\saved), %rdi
  mov 8(\saved), %rsi
  mov 16(\saved), %rdx
  mov 24(\saved), %rcx
  mov 32(\saved), %r8
  mov 40(\saved), %r9
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movq FLOATS + 8 * \n(\saved), %xmm\n
  .endr
  .endm

begin_function tensan_trampoline
  lea tensan_bindings(%rip), %r10
  mov (%r10, %r11, 8), %r10
  mov (%rsp), %rax
  jmp .Ltry_binding
.Lnext_binding:
  mov NEXT(%r10), %r10
.Ltry_binding:
  test %r10, %r10
  jz .Lsave_call
  cmp CALLERS_BEGIN(%r10), %rax
  jb .Lnext_binding
  cmp CALLERS_END(%r10), %rax
  jae .Lnext_binding
  cmpq $0, SHORTCUT(%r10)
  jz .Lsave_call
  jmp *SHORTCUT(%r10)

.Lsave_call:
  push_frame
  sub $(FRAME_POINTER), %rsp
  mov %rdi, 0(%rsp)
  mov %rsi, 8(%rsp)
  mov %rdx, 16(%rsp)
  mov %rcx, 24(%rsp)
  mov %r8, 32(%rsp)
  mov %r9, 40(%rsp)
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movq %xmm\n, FLOATS + 8 * \n(%rsp)
  .endr
  mov %r11d, %edi
  mov %rsp, %rsi
  call tensan_dispatch
  test %rax, %rax
  jz .Lreturn_results
  load_arguments %rsp
  .cfi_remember_state
  pop_frame
  jmp *%rax

.Lreturn_results:
  .cfi_restore_state
  mov INTEGER_RESULT(%rsp), %rax
  movq FLOAT_RESULTS(%rsp), %xmm0
  movq FLOAT_RESULTS + 8(%rsp), %xmm1
  pop_frame
  ret
end_function tensan_trampoline

begin_function tensan_forward
  .cfi_personality 0x1b, tensan_leave_call
  push_frame
  push %rbx
  .cfi_offset %rbx, -24
  mov %rdi, %rax
  mov %rsi, %rbx
  test $1, %dl
  jnz .Laligned
  push %rax
.Laligned:
  test %rdx, %rdx
  jz .Lcall_target
.Lpush_argument:
  push STACK_ARGUMENTS - 8(%rbx, %rdx, 8)
  dec %rdx
  jnz .Lpush_argument
.Lcall_target:
  load_arguments %rbx
  call *%rax
  mov %rax, INTEGER_RESULT(%rbx)
  movq %xmm0, FLOAT_RESULTS(%rbx)
  movq %xmm1, FLOAT_RESULTS + 8(%rbx)
  mov -8(%rbp), %rbx
  .cfi_restore %rbx
  pop_frame
  ret
end_function tensan_forward

begin_function tensan_call_on_stack
  push_frame
  mov %rdx, %rsp
  call *%rsi
  pop_frame
  ret
end_function tensan_call_on_stack
