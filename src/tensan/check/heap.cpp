// Lets a Probe see the heap. The linker sends the program's own calls here (--wrap), so the
// allocator, a sanitizer's included, stays as it is. Calls from shared libraries are not seen.
//
// Nothing here is instrumented: a sanitizer's runtime may call it before it is ready for that. The
// build reads the names to wrap from the WRAP lines.

#include <cerrno>
#include <cstddef>
#include <new>

#include "tensan/base/build.h"
#include "tensan/tensor/probe.h"

namespace {

using std::align_val_t;
using std::nothrow_t;
using tensan::internal::Probe;

TENSAN_UNINSTRUMENTED bool is_refused() {
  if (Probe::current == nullptr || Probe::current->allows_allocation()) return false;
  errno = ENOMEM;
  return true;
}

TENSAN_UNINSTRUMENTED void* noted(void* block, size_t unset_bytes) {
  if (Probe::current != nullptr && block != nullptr)
    Probe::current->note_allocation(block, unset_bytes);
  return block;
}

TENSAN_UNINSTRUMENTED void* released(void* block) {
  if (Probe::current != nullptr && block != nullptr) --Probe::current->live_blocks;
  return block;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses)
#define WRAP(name, result, parameters)        \
  extern "C" result __real_##name parameters; \
  extern "C" TENSAN_UNINSTRUMENTED result __wrap_##name parameters

// clang-format off
WRAP(malloc, void*, (size_t size)) { return is_refused() ? nullptr : noted(__real_malloc(size), size); }
WRAP(calloc, void*, (size_t count, size_t size)) { return is_refused() ? nullptr : noted(__real_calloc(count, size), 0); }
WRAP(aligned_alloc, void*, (size_t alignment, size_t size)) {
  return is_refused() ? nullptr : noted(__real_aligned_alloc(alignment, size), size);
}
WRAP(posix_memalign, int, (void** block, size_t alignment, size_t size)) {
  const int status = is_refused() ? ENOMEM : __real_posix_memalign(block, alignment, size);
  if (status == 0) noted(*block, size);
  return status;
}
WRAP(realloc, void*, (void* block, size_t size)) {
  if (size > 0 && is_refused()) return nullptr;
  void* const moved = __real_realloc(block, size);
  if (size == 0 && moved == nullptr) released(block);
  return block == nullptr ? noted(moved, size) : moved;
}
WRAP(free, void, (void* block)) { __real_free(released(block)); }

// operator new and new[]: plain, aligned, nothrow, and both.
WRAP(_Znwm, void*, (size_t size)) { return is_refused() ? throw std::bad_alloc() : noted(__real__Znwm(size), size); }
WRAP(_Znam, void*, (size_t size)) { return is_refused() ? throw std::bad_alloc() : noted(__real__Znam(size), size); }
WRAP(_ZnwmSt11align_val_t, void*, (size_t size, align_val_t alignment)) {
  return is_refused() ? throw std::bad_alloc() : noted(__real__ZnwmSt11align_val_t(size, alignment), size);
}
WRAP(_ZnamSt11align_val_t, void*, (size_t size, align_val_t alignment)) {
  return is_refused() ? throw std::bad_alloc() : noted(__real__ZnamSt11align_val_t(size, alignment), size);
}
WRAP(_ZnwmRKSt9nothrow_t, void*, (size_t size, const nothrow_t& tag)) {
  return is_refused() ? nullptr : noted(__real__ZnwmRKSt9nothrow_t(size, tag), size);
}
WRAP(_ZnamRKSt9nothrow_t, void*, (size_t size, const nothrow_t& tag)) {
  return is_refused() ? nullptr : noted(__real__ZnamRKSt9nothrow_t(size, tag), size);
}
WRAP(_ZnwmSt11align_val_tRKSt9nothrow_t, void*, (size_t size, align_val_t alignment, const nothrow_t& tag)) {
  return is_refused() ? nullptr : noted(__real__ZnwmSt11align_val_tRKSt9nothrow_t(size, alignment, tag), size);
}
WRAP(_ZnamSt11align_val_tRKSt9nothrow_t, void*, (size_t size, align_val_t alignment, const nothrow_t& tag)) {
  return is_refused() ? nullptr : noted(__real__ZnamSt11align_val_tRKSt9nothrow_t(size, alignment, tag), size);
}

// operator delete and delete[]: plain, sized, aligned, both, and for a nothrow new that is undone.
WRAP(_ZdlPv, void, (void* block)) { __real__ZdlPv(released(block)); }
WRAP(_ZdaPv, void, (void* block)) { __real__ZdaPv(released(block)); }
WRAP(_ZdlPvm, void, (void* block, size_t size)) { __real__ZdlPvm(released(block), size); }
WRAP(_ZdaPvm, void, (void* block, size_t size)) { __real__ZdaPvm(released(block), size); }
WRAP(_ZdlPvSt11align_val_t, void, (void* block, align_val_t alignment)) {
  __real__ZdlPvSt11align_val_t(released(block), alignment);
}
WRAP(_ZdaPvSt11align_val_t, void, (void* block, align_val_t alignment)) {
  __real__ZdaPvSt11align_val_t(released(block), alignment);
}
WRAP(_ZdlPvmSt11align_val_t, void, (void* block, size_t size, align_val_t alignment)) {
  __real__ZdlPvmSt11align_val_t(released(block), size, alignment);
}
WRAP(_ZdaPvmSt11align_val_t, void, (void* block, size_t size, align_val_t alignment)) {
  __real__ZdaPvmSt11align_val_t(released(block), size, alignment);
}
WRAP(_ZdlPvRKSt9nothrow_t, void, (void* block, const nothrow_t& tag)) {
  __real__ZdlPvRKSt9nothrow_t(released(block), tag);
}
WRAP(_ZdaPvRKSt9nothrow_t, void, (void* block, const nothrow_t& tag)) {
  __real__ZdaPvRKSt9nothrow_t(released(block), tag);
}
WRAP(_ZdlPvSt11align_val_tRKSt9nothrow_t, void, (void* block, align_val_t alignment, const nothrow_t& tag)) {
  __real__ZdlPvSt11align_val_tRKSt9nothrow_t(released(block), alignment, tag);
}
WRAP(_ZdaPvSt11align_val_tRKSt9nothrow_t, void, (void* block, align_val_t alignment, const nothrow_t& tag)) {
  __real__ZdaPvSt11align_val_tRKSt9nothrow_t(released(block), alignment, tag);
}
// clang-format on
// NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses)
