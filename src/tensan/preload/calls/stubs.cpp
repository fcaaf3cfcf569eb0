#include "tensan/preload/calls/stubs.h"

#include "tensan/preload/core/elf.h"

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

// X(place, prefix, Fortran's suffix, C's suffix, ...)
#define TENSAN_DECORATIONS(X, ...)                                      \
  X(0, "", "_", "", __VA_ARGS__)                                        \
  X(1, "", "_64_", "64_", __VA_ARGS__)       /* NumPy 1's wheels */     \
  X(2, "", "_64", "_64", __VA_ARGS__)        /* MKL, and LAPACK 3.12 */ \
  X(3, "scipy_", "_", "", __VA_ARGS__)       /* SciPy's wheels */       \
  X(4, "scipy_", "_64_", "64_", __VA_ARGS__) /* NumPy 2's wheels */

// The numbers here are those of stubs.h.
#define TENSAN_NAME_STUB(name, number)                                                      \
  ".globl " name "\n.type " name ", @function\n.set " name ", tensan_stubs + 16 * (" number \
  ")\n.size " name ", 16\n"
#define TENSAN_BLAS_NUMBER(entry, place) "8192 + 5 * " #entry " + " #place
// NOLINTBEGIN(bugprone-macro-parentheses): these join string literals.
#define TENSAN_NAME_FORTRAN(place, prefix, suffix, c_suffix, entry, name) \
  TENSAN_NAME_STUB(prefix #name suffix, TENSAN_BLAS_NUMBER(entry, place))
#define TENSAN_NAME_C(place, prefix, fortran_suffix, suffix, entry, name) \
  TENSAN_NAME_STUB(prefix #name suffix, TENSAN_BLAS_NUMBER(entry, place))
// NOLINTEND(bugprone-macro-parentheses)
#define TENSAN_NAME_OPENMP(number, name) TENSAN_NAME_STUB(#name, #number)

#define TENSAN_FORTRAN_ENTRY(entry, name) asm(".set tensan_entries, " #entry " + 1\n");
#define TENSAN_C_ENTRY TENSAN_FORTRAN_ENTRY
#include "tensan/contracts/entry_points.def"
#undef TENSAN_FORTRAN_ENTRY
#undef TENSAN_C_ENTRY

asm(R"(
  .pushsection .text
  .if 8192 + 5 * tensan_entries > 40960
  .error "there are more stubs than kMostStubs"
  .endif
  .balign 16
  .globl tensan_stubs
  .hidden tensan_stubs
tensan_stubs:
  .cfi_startproc
  .set tensan_stub, 0
  .rept 8192 + 5 * tensan_entries
  mov $tensan_stub, %r11d
  jmp tensan_trampoline
  .balign 16
  .set tensan_stub, tensan_stub + 1
  .endr
  .cfi_endproc

  .macro tensan_load_arguments saved
  mov 0(\saved), %rdi
  mov 8(\saved), %rsi
  mov 16(\saved), %rdx
  mov 24(\saved), %rcx
  mov 32(\saved), %r8
  mov 40(\saved), %r9
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movq 48 + 8 * \n(\saved), %xmm\n
  .endr
  .endm

  .type tensan_trampoline, @function
tensan_trampoline:
  .cfi_startproc
  # A library's calls of itself are many, and go straight on.
  lea tensan_bindings(%rip), %r10
  mov (%r10, %r11, 8), %r10
  mov (%rsp), %rax
  jmp 3f
2:
  mov 16(%r10), %r10
3:
  test %r10, %r10
  jz 4f
  cmp 0(%r10), %rax
  jb 2b
  cmp 8(%r10), %rax
  jae 2b
  cmpq $0, 24(%r10)
  jz 4f
  jmp *24(%r10)
4:
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  sub $144, %rsp
  mov %rdi, 0(%rsp)
  mov %rsi, 8(%rsp)
  mov %rdx, 16(%rsp)
  mov %rcx, 24(%rsp)
  mov %r8, 32(%rsp)
  mov %r9, 40(%rsp)
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movq %xmm\n, 48 + 8 * \n(%rsp)
  .endr
  mov %r11d, %edi
  mov %rsp, %rsi
  call tensan_dispatch
  test %rax, %rax
  jz 1f
  tensan_load_arguments %rsp
  .cfi_remember_state
  leave
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  jmp *%rax
1:
  .cfi_restore_state
  mov 112(%rsp), %rax
  movq 120(%rsp), %xmm0
  movq 128(%rsp), %xmm1
  leave
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  ret
  .cfi_endproc
  .size tensan_trampoline, . - tensan_trampoline

  .globl tensan_forward
  .hidden tensan_forward
  .type tensan_forward, @function
tensan_forward:
  .cfi_startproc
  .cfi_personality 0x1b, tensan_leave_call
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  push %rbx
  .cfi_offset %rbx, -24
  mov %rdi, %rax
  mov %rsi, %rbx
  test $1, %dl
  jnz 1f
  push %rax  # For alignment.
1:
  test %rdx, %rdx
  jz 3f
2:
  push 152(%rbx, %rdx, 8)
  dec %rdx
  jnz 2b
3:
  tensan_load_arguments %rbx
  call *%rax
  mov %rax, 112(%rbx)
  movq %xmm0, 120(%rbx)
  movq %xmm1, 128(%rbx)
  mov -8(%rbp), %rbx
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size tensan_forward, . - tensan_forward
  .popsection
)");

asm(TENSAN_NAME_STUB("dlsym", "0") TENSAN_NAME_STUB("exec_blas", "31")
        TENSAN_OPENMP_ENTRIES(TENSAN_NAME_OPENMP));
#define TENSAN_FORTRAN_ENTRY(entry, name) asm(TENSAN_DECORATIONS(TENSAN_NAME_FORTRAN, entry, name));
#define TENSAN_C_ENTRY(entry, name) asm(TENSAN_DECORATIONS(TENSAN_NAME_C, entry, name));
#include "tensan/contracts/entry_points.def"

extern "C" [[gnu::visibility("hidden")]] char tensan_stubs[];  // NOLINT(modernize-avoid-c-arrays)

namespace tensan::preload {
namespace {

constexpr size_t kStubBytes = 16;

#define TENSAN_DECORATION(place, prefix, fortran_suffix, c_suffix, unused) \
  Decoration{prefix, fortran_suffix, c_suffix},
constexpr std::array kDecorations = {TENSAN_DECORATIONS(TENSAN_DECORATION, 0)};

#define TENSAN_OPENMP_NAME(number, name) #name,
constexpr std::array kOpenMpNames = {TENSAN_OPENMP_ENTRIES(TENSAN_OPENMP_NAME)};

static_assert(kDecorations.size() == 5 && kPoolStub == 31 && kFirstBlasStub == 8192 &&
              kMostStubs == 40960);

}  // namespace

std::string Decoration::apply(std::string_view routine, contracts::Interface interface) const {
  std::string name(prefix);
  if (interface == contracts::Interface::kFortran)
    return name.append(routine).append(fortran_suffix);
  return name.append(symbol_name(routine, interface)).append(c_suffix);
}

std::span<const Decoration> decorations() { return kDecorations; }

BlasStub blas_stub(uint32_t stub) {
  const uint32_t number = stub - kFirstBlasStub;
  return {contracts::entry_points()[number / kDecorations.size()],
          kDecorations[number % kDecorations.size()]};
}

std::string stub_name(uint32_t stub) {
  if (stub == kPoolStub) return "exec_blas";
  if (stub < kPoolStub) return kOpenMpNames[stub - kFirstOpenMpStub];
  const auto [point, decoration] = blas_stub(stub);
  return decoration.apply(contracts::routines()[point.routine].name.view(), point.interface);
}

bool is_stub(const void* address) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(tensan_stubs);
  const size_t count = kFirstBlasStub + (kDecorations.size() * contracts::entry_points().size());
  return offset != 0 && offset < count * kStubBytes;
}

std::optional<uint32_t> stub_named(std::string_view name) {
  const auto* const address = static_cast<const char*>(Module::own().find(name));
  if (!is_stub(address)) return std::nullopt;
  return static_cast<uint32_t>(static_cast<size_t>(address - tensan_stubs) / kStubBytes);
}

void* stub_address(uint32_t stub) { return tensan_stubs + (stub * kStubBytes); }

}  // namespace tensan::preload
