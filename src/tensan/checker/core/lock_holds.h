#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "tensan/checker/core/arena.h"

namespace tensan::checker {

// The read-write locks that one thread holds or is taking. We track them because such a lock
// does not record its readers. Only that thread may change the list. Locks beyond kCapacity
// are not tracked.
class LockHolds {
 public:
  static constexpr size_t kCapacity = 31;

  void add(const void* lock) {
    if (const size_t size = size_.load(kRelaxed); size < locks_.size()) {
      locks_[size].store(lock, kRelaxed);
      size_.store(size + 1, std::memory_order_release);
    }
  }

  void remove(const void* lock) {
    const size_t size = size_.load(kRelaxed);
    for (size_t end = size; end > 0; --end) {
      if (locks_[end - 1].load(kRelaxed) != lock) continue;
      locks_[end - 1].store(locks_[size - 1].load(kRelaxed), kRelaxed);
      return size_.store(size - 1, std::memory_order_release);
    }
  }

  bool has(const void* lock) const { return count(lock) > 0; }

  size_t count(const void* lock) const {
    return static_cast<size_t>(std::ranges::count_if(
        std::span(locks_).first(size_), [&](const auto& each) { return each == lock; }));
  }

 private:
  std::atomic<size_t> size_{0};
  std::array<std::atomic<const void*>, kCapacity> locks_ = {};
};

}  // namespace tensan::checker
