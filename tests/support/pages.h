// What the kernel and ASan allow at an address. Nothing here faults.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "tensan/base/build.h"
#include "tensan/base/memory.h"
#include "tensan/base/sanitizers/asan.h"

namespace tensan::test {

// 'w' if the page at `address` is writable, 'r' if it is only readable, '-' if it allows nothing,
// and ' ' if it is not mapped.
inline char page_access(const void* address) {
  const uintptr_t page =
      internal::address_of(address) / internal::page_bytes() * internal::page_bytes();
  unsigned char residence = 0;
  if (syscall(SYS_mincore, page, 1L, &residence) != 0) return ' ';
  if (!internal::is_readable(page)) return '-';
  constexpr int kAddZero = FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0);
  return syscall(SYS_futex, page, FUTEX_WAKE_OP_PRIVATE, 0, 0L, page, kAddZero) >= 0 ? 'w' : 'r';
}

inline bool is_unpoisoned(std::span<const std::byte> bytes) {
  return internal::accessible_bytes(bytes.data(), bytes.size()) == bytes.size();
}

// Whether ASan would report an access to any one of the bytes. Without ASan it is always true.
inline bool is_poisoned_if_asan(std::span<const std::byte> bytes) {
  for (size_t i = 0; internal::kAsan && i < bytes.size(); ++i) {
    if (is_unpoisoned(bytes.subspan(i, 1))) return false;
  }
  return true;
}

}  // namespace tensan::test
