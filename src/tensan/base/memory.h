// Memory straight from the kernel. Everything here is async-signal-safe, can be used inside malloc,
// and leaves errno as it is.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tensan::internal {

size_t page_bytes() noexcept;

// Maps zeroed pages, which use no physical memory until they are touched. Null on failure.
void* map_zeros(size_t size_bytes) noexcept;
void unmap(void* start, size_t size_bytes) noexcept;

// Whether 8 bytes at `address` can be read without a fault.
bool is_readable(uintptr_t address) noexcept;

template <class T = void>
T* pointer_to(uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}
inline uintptr_t address_of(const volatile void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

}  // namespace tensan::internal
