// These make raw system calls, because a sanitizer's wrappers for the C library may not be ready
// yet, or may be what is calling us.
#include "tensan/base/memory.h"

#include <cerrno>
#include <utility>

#include "tensan/base/sys.h"

namespace tensan::internal {

size_t page_bytes() noexcept { return static_cast<size_t>(getpagesize()); }

void* map_zeros(size_t size_bytes) noexcept {
  constexpr size_t kHugePageBytes = size_t{2} << 20;
  const int saved_errno = errno;
  const long start = TENSAN_SYSCALL(mmap, nullptr, size_bytes, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start != -1 && size_bytes >= kHugePageBytes)
    TENSAN_SYSCALL(madvise, start, size_bytes, MADV_NOHUGEPAGE);
  errno = saved_errno;
  return start == -1 ? nullptr : pointer_to(static_cast<uintptr_t>(start));
}

void unmap(void* start, size_t size_bytes) noexcept {
  const int saved_errno = errno;
  TENSAN_SYSCALL(munmap, start, size_bytes);
  errno = saved_errno;
}

bool is_readable(uintptr_t address) noexcept {
  // Uses rt_sigprocmask as a probe: the kernel reads the new mask from `address` before it rejects
  // the invalid operation, so the call changes nothing.
  constexpr int kNoSuchOperation = -1;
  if (address == 0) return false;
  const int saved_errno = errno;
  TENSAN_SYSCALL(rt_sigprocmask, kNoSuchOperation, address, nullptr, sizeof(uint64_t));
  return std::exchange(errno, saved_errno) != EFAULT;
}

}  // namespace tensan::internal
