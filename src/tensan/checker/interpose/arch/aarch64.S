// The trampolines for aarch64. trampolines.h describes them.

// Offsets in a SavedCall.
#define FLOATS 64
#define INTEGER_RESULT 128
#define FLOAT_RESULTS 136
#define SPARE 152
#define FRAME_POINTER 160
#define STACK_ARGUMENTS 176

// Offsets in a Binding.
#define CALLERS 0
#define NEXT 16
#define SHORTCUT 24

  .macro stub number
  movz w17, #(\number)
  b tensan_trampoline
  .endm

#include "tensan/checker/interpose/arch/stubs.inc"

  .macro push_frame size
  stp x29, x30, [sp, #-\size]!
  .cfi_def_cfa_offset \size
  .cfi_offset x29, -\size
  .cfi_offset x30, 8 - \size
  mov x29, sp
  .cfi_def_cfa_register x29
  .endm

  .macro pop_frame size
  mov sp, x29
  ldp x29, x30, [sp], #\size
  .cfi_def_cfa sp, 0
  .cfi_restore x29
  .cfi_restore x30
  .endm

  // `pair` is ldp or stp. x8 points to a result that is returned in memory.
  .macro move_arguments pair, single, saved
  \pair x0, x1, [\saved]
  \pair x2, x3, [\saved, #16]
  \pair x4, x5, [\saved, #32]
  \pair x6, x7, [\saved, #48]
  \pair d0, d1, [\saved, #(FLOATS)]
  \pair d2, d3, [\saved, #(FLOATS + 16)]
  \pair d4, d5, [\saved, #(FLOATS + 32)]
  \pair d6, d7, [\saved, #(FLOATS + 48)]
  \single x8, [\saved, #(SPARE)]
  .endm

begin_function tensan_trampoline
  adrp x16, tensan_bindings
  add x16, x16, :lo12:tensan_bindings
  ldr x16, [x16, w17, uxtw #3]  // The loads below depend on this address, which orders them.
  b .Ltry_binding
.Lnext_binding:
  ldr x16, [x16, #(NEXT)]
.Ltry_binding:
  cbz x16, .Lsave_call
  ldp x9, x10, [x16, #(CALLERS)]
  cmp x30, x9
  b.lo .Lnext_binding
  cmp x30, x10
  b.hs .Lnext_binding
  ldr x16, [x16, #(SHORTCUT)]
  cbz x16, .Lsave_call
  br x16

.Lsave_call:
  push_frame 16
  sub sp, sp, #(FRAME_POINTER)
  move_arguments stp, str, sp
  mov w0, w17
  mov x1, sp
  bl tensan_dispatch
  cbz x0, .Lreturn_results
  mov x16, x0
  move_arguments ldp, ldr, sp
  .cfi_remember_state
  pop_frame 16
  br x16

.Lreturn_results:
  .cfi_restore_state
  ldr x0, [sp, #(INTEGER_RESULT)]
  ldp d0, d1, [sp, #(FLOAT_RESULTS)]
  pop_frame 16
  ret
end_function tensan_trampoline

begin_function tensan_forward
  .cfi_personality 0x1b, tensan_leave_call
  push_frame 32
  str x19, [sp, #16]
  .cfi_offset x19, -16
  mov x16, x0
  mov x19, x1
  add x9, x2, #1  // The stack pointer stays a multiple of 16.
  and x9, x9, #-2
  sub sp, sp, x9, lsl #3
  add x10, x19, #(STACK_ARGUMENTS)
  cbz x2, .Lcall_target
.Lcopy_argument:
  sub x2, x2, #1
  ldr x11, [x10, x2, lsl #3]
  str x11, [sp, x2, lsl #3]
  cbnz x2, .Lcopy_argument
.Lcall_target:
  move_arguments ldp, ldr, x19
  blr x16
  str x0, [x19, #(INTEGER_RESULT)]
  stp d0, d1, [x19, #(FLOAT_RESULTS)]
  ldr x19, [x29, #16]
  .cfi_restore x19
  pop_frame 32
  ret
end_function tensan_forward

begin_function tensan_call_on_stack
  push_frame 16
  mov sp, x2
  blr x1
  pop_frame 16
  ret
end_function tensan_call_on_stack
