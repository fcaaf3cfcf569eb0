// Ways to crash that no sanitizer objects to first.
#pragma once

#include <array>
#include <cstdint>

#include "tensan/base/build.h"

namespace tensan::test {

template <class T>
T opaque(T value) {
  const volatile T copy = value;
  return copy;
}

// Keeps the call before it from becoming a jump, which would drop the caller's frame.
[[gnu::always_inline]] inline void keep_frame() { asm volatile(""); }

constexpr int kWriteLine = __LINE__ + 2;
[[gnu::always_inline]] inline void inlined_write(uintptr_t address) {
  *reinterpret_cast<volatile int*>(address) = 1;  // NOLINT(performance-no-int-to-ptr)
}

[[gnu::noinline]] inline void write_near_null() { inlined_write(opaque<uintptr_t>(8)); }

// Two functions that call each other without end. Were TSan to follow them, the stack could run out
// inside it instead.
template <bool kTurn = true>
[[gnu::noinline]] TENSAN_UNINSTRUMENTED void ping() {
  if (const volatile bool again = true; again) ping<!kTurn>();
  asm volatile("");
}

// Touches the far end of its frame first.
template <size_t kKibibytes>
[[gnu::noinline]] void use_stack() {
  std::array<char, kKibibytes * 1024> bytes;
  *static_cast<volatile char*>(opaque(bytes.data())) = 1;
  keep_frame();
}

}  // namespace tensan::test
