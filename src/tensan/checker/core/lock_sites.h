#pragma once

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "tensan/checker/core/stack_store.h"

namespace tensan::checker {

// Where one thread took each lock that it still holds. Only that thread may change the list. An
// entry names its thread, because it outlives one that ends without unlocking.
class LockSites {
 public:
  static constexpr size_t kCapacity = 48;

  // If the list is full, the newest entry is replaced.
  void add(const void* lock, pid_t thread, StackId stack) {
    const size_t place = std::min(size_.load(kRelaxed), kCapacity - 1);
    entries_[place].assign(lock, {thread, stack});
    size_.store(place + 1, std::memory_order_release);
  }

  // Returns false if the lock is not in the list.
  bool remove(const void* lock) {
    const size_t size = size_.load(kRelaxed);
    for (size_t end = size; end > 0; --end) {
      if (entries_[end - 1].lock.load(kRelaxed) != lock) continue;
      const Entry& last = entries_[size - 1];
      if (end < size) entries_[end - 1].assign(last.lock.load(kRelaxed), last.site.load(kRelaxed));
      size_.store(size - 1, std::memory_order_release);
      return true;
    }
    return false;
  }

  std::optional<StackId> find(const void* lock, pid_t thread) const {
    for (size_t end = size_.load(std::memory_order_acquire); end > 0; --end) {
      const Site site = entries_[end - 1].site.load(kRelaxed);
      if (entries_[end - 1].lock.load(kRelaxed) == lock && site.thread == thread) return site.stack;
    }
    return std::nullopt;
  }

 private:
  struct alignas(8) Site {
    pid_t thread;
    StackId stack;
  };

  struct Entry {
    void assign(const void* new_lock, Site new_site) {
      lock.store(new_lock, kRelaxed);
      site.store(new_site, kRelaxed);
    }

    std::atomic<const void*> lock;
    std::atomic<Site> site;
  };

  std::atomic<size_t> size_{0};
  std::array<Entry, kCapacity> entries_ = {};
};

}  // namespace tensan::checker
