// The numbers and names of the stubs, for both the assembly and the C++.
//
// Stubs are numbered in this order: dlsym, OpenMP's, kUncheckedStub, kXerblaStub, kPoolStub, the
// pinned ones (see stubs/stubs.h), and then each entry point of the contracts in each decoration.
#pragma once

#define TENSAN_DLSYM_STUB 0
#define TENSAN_POOL_STUB 31
#define TENSAN_FIRST_BLAS_STUB 8192
#define TENSAN_MOST_STUBS 40960
#define TENSAN_STUB_BYTES 16

// Every libgomp function that starts a team. Each has the number of threads as its third argument.
#define TENSAN_OPENMP_ENTRIES(X)                 \
  X(1, GOMP_parallel)                            \
  X(2, GOMP_parallel_start)                      \
  X(3, GOMP_parallel_reductions)                 \
  X(4, GOMP_parallel_sections)                   \
  X(5, GOMP_parallel_sections_start)             \
  X(6, GOMP_parallel_loop_static)                \
  X(7, GOMP_parallel_loop_static_start)          \
  X(8, GOMP_parallel_loop_dynamic)               \
  X(9, GOMP_parallel_loop_dynamic_start)         \
  X(10, GOMP_parallel_loop_guided)               \
  X(11, GOMP_parallel_loop_guided_start)         \
  X(12, GOMP_parallel_loop_runtime)              \
  X(13, GOMP_parallel_loop_runtime_start)        \
  X(14, GOMP_parallel_loop_nonmonotonic_dynamic) \
  X(15, GOMP_parallel_loop_nonmonotonic_guided)  \
  X(16, GOMP_parallel_loop_nonmonotonic_runtime) \
  X(17, GOMP_parallel_loop_maybe_nonmonotonic_runtime)

// The ways in which builds of a library rename its symbols.
// X(number, prefix, Fortran's suffix, C's suffix, ...)
#define TENSAN_DECORATION_COUNT 5
#define TENSAN_DECORATIONS(X, ...)                                \
  X(0, , _, , __VA_ARGS__)                                        \
  X(1, , _64_, 64_, __VA_ARGS__)       /* NumPy 1's wheels */     \
  X(2, , _64, _64, __VA_ARGS__)        /* MKL, and LAPACK 3.12 */ \
  X(3, scipy_, _, , __VA_ARGS__)       /* SciPy's wheels */       \
  X(4, scipy_, _64_, 64_, __VA_ARGS__) /* NumPy 2's wheels */
