// The checker's own memory. It comes straight from the kernel and is never freed, so it can be
// allocated inside malloc, in a signal handler and in a forked child.
#pragma once

#include <atomic>
#include <cstddef>

#include "tensan/base/memory.h"

namespace tensan::checker {

using internal::address_of;
using internal::pointer_to;

inline constexpr auto kRelaxed = std::memory_order_relaxed;

// Returns the pointer in `slot`, after setting it to a zeroed mapping if it was null. Returns null
// if there is no memory.
template <class T>
T* map_once(std::atomic<T*>& slot) {
  T* current = slot.load(std::memory_order_acquire);
  if (current != nullptr) [[likely]]
    return current;
  auto* const fresh = static_cast<T*>(internal::map_zeros(sizeof(T)));
  if (fresh == nullptr || slot.compare_exchange_strong(current, fresh)) return fresh;
  internal::unmap(fresh, sizeof(T));
  return current;
}

// Hands out small pieces of memory. It takes no lock.
class Arena {
 public:
  static constexpr size_t kAlignmentBytes = 64;  // A cache line.
  static constexpr size_t kLargestBytes = size_t{128} << 10;

  // Returns zeroed memory, or null if there is none. `alignment` is at most kAlignmentBytes.
  void* allocate(size_t size_bytes, size_t alignment = kAlignmentBytes);

 private:
  struct Chunk {
    std::atomic<size_t> used_bytes;
  };

  std::atomic<Chunk*> current_{nullptr};
};

}  // namespace tensan::checker
