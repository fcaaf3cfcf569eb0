// Allocates the checker's own objects without calling malloc.
#pragma once

#include <new>
#include <utility>

#include "tensan/checker/core/arena.h"

namespace tensan::checker {

inline constinit Arena own_memory;

[[noreturn]] void fail_for_lack_of_memory();

// Makes an object that lasts as long as the process. Ends the process if there is no memory.
template <class T, class... Args>
T& make_permanent(Args&&... args) {
  static_assert(sizeof(T) <= Arena::kLargestBytes);
  void* const memory = own_memory.allocate(sizeof(T));
  if (memory == nullptr) fail_for_lack_of_memory();
  return *new (memory) T(std::forward<Args>(args)...);
}

}  // namespace tensan::checker
