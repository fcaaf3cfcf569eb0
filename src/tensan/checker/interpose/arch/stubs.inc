// The stubs and their exported names. A processor's .S file includes this, after it has defined the
// assembler macro `stub NUMBER`.
#include "tensan/checker/interpose/arch/stub_table.h"

#define NAME(name, number) \
  .globl name; .type name, %function; .size name, TENSAN_STUB_BYTES; \
  .set name, tensan_stubs + TENSAN_STUB_BYTES * (number);
#define BLAS_STUB(entry, decoration) \
  TENSAN_FIRST_BLAS_STUB + TENSAN_DECORATION_COUNT * entry + decoration
#define NAME_FORTRAN(decoration, prefix, suffix, c_suffix, entry, name) \
  NAME(prefix##name##suffix, BLAS_STUB(entry, decoration))
#define NAME_C(decoration, prefix, fortran_suffix, suffix, entry, name) \
  NAME(prefix##name##suffix, BLAS_STUB(entry, decoration))
#define NAME_OPENMP(number, name) NAME(name, number)

// Count the entry points.
#define TENSAN_FORTRAN_ENTRY(entry, name) .set .Lstub_count, BLAS_STUB((entry + 1), 0)
#define TENSAN_C_ENTRY TENSAN_FORTRAN_ENTRY
#include "tensan/contracts/entry_points.def"
#undef TENSAN_FORTRAN_ENTRY
#undef TENSAN_C_ENTRY
  .if .Lstub_count > TENSAN_MOST_STUBS
  .error "there are more stubs than TENSAN_MOST_STUBS"
  .endif

  .text
  .balign TENSAN_STUB_BYTES
  .globl tensan_stubs
  .hidden tensan_stubs
tensan_stubs:
  .cfi_startproc
  .set .Lnumber, 0
  .rept .Lstub_count
  stub .Lnumber
  .balign TENSAN_STUB_BYTES
  .set .Lnumber, .Lnumber + 1
  .endr
  .cfi_endproc

  NAME(dlsym, TENSAN_DLSYM_STUB)
  NAME(exec_blas, TENSAN_POOL_STUB)
  TENSAN_OPENMP_ENTRIES(NAME_OPENMP)
#define TENSAN_FORTRAN_ENTRY(entry, name) TENSAN_DECORATIONS(NAME_FORTRAN, entry, name)
#define TENSAN_C_ENTRY(entry, name) TENSAN_DECORATIONS(NAME_C, entry, name)
#include "tensan/contracts/entry_points.def"

  // These bracket a function that only this library can call.
  .macro begin_function name
  .balign 16
  .globl \name
  .hidden \name
  .type \name, %function
\name:
  .cfi_startproc
  .endm

  .macro end_function name
  .cfi_endproc
  .size \name, . - \name
  .endm

  .pushsection .note.GNU-stack, "", %progbits  // The stack need not be executable.
  .popsection
