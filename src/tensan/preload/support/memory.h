// The checker's own memory. It is never freed, and comes straight from the kernel, so it can be had
// inside malloc, in a signal handler and in a forked child.
#pragma once

#include <atomic>
#include <cstddef>
#include <new>
#include <utility>

namespace tensan::preload {

inline constexpr auto kRelaxed = std::memory_order_relaxed;

// Zeros, which take no room until they are touched. Null if there is no memory.
void* map_zeros(size_t size_bytes);
void unmap(void* start, size_t size_bytes);

// Sets `slot`, unless it is set, to a mapping of zeros. Returns it, or null.
template <class T>
T* map_once(std::atomic<T*>& slot) {
  T* current = slot.load(std::memory_order_acquire);
  if (current != nullptr) [[likely]]
    return current;
  auto* const fresh = static_cast<T*>(map_zeros(sizeof(T)));
  if (fresh == nullptr || slot.compare_exchange_strong(current, fresh)) return fresh;
  unmap(fresh, sizeof(T));
  return current;
}

// Aligned to a cache line. Ends the process if there is no memory.
void* allocate_for_good(size_t size_bytes);

template <class T, class... Args>
T& make_for_good(Args&&... args) {
  return *new (allocate_for_good(sizeof(T))) T(std::forward<Args>(args)...);
}

}  // namespace tensan::preload
