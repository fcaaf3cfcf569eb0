#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tensan/checker/core/block_map.h"

namespace tensan::checker {

// One thread's small freed blocks, which have canaries and come from glibc. They wait here as in a
// Quarantine, and then serve the thread's next requests. That saves both calls of the allocator,
// and so pays for most of what the checks cost.
//
// It starts as zeros. Only the owning thread may change it. Any thread may call where_freed().
class Recycler {
 public:
  // A block is not used again until this many more of its size class have been freed.
  static constexpr uint32_t kDelay = 32;
  static constexpr uint32_t kCapacity = 64;

  // Requests for up to this alignment are served. Aligned blocks have queues of their own.
  static constexpr size_t kMostAlignment = 64;

  struct Freed {
    uintptr_t start = 0;  // 0 for no block.
    void* freed_at = nullptr;
  };

  // Returns a block with room for `size_bytes`, which is small, and a canary, if one is due.
  Freed take(size_t size_bytes, size_t alignment) {
    const size_t plain = queue_for(size_bytes, /*is_aligned=*/false);
    if (alignment <= kStepBytes && size_of(plain) > kDelay) [[likely]]
      return pop(plain);
    const size_t aligned = queue_for(size_bytes, /*is_aligned=*/true);
    return size_of(aligned) > kDelay ? pop(aligned) : Freed();
  }

  // Takes a small block. Returns the old one that this pushes out, if any.
  // `freed_at` is only a return address, since a stack would take as long as all the rest.
  [[gnu::always_inline]] Freed add(uintptr_t start, size_t size_bytes, void* freed_at) {
    const size_t queue = queue_for(size_bytes, start % kMostAlignment == 0);
    Freed oldest;
    if (size_of(queue) == kCapacity) [[unlikely]]
      oldest = pop(queue);
    Entry& entry = entries_[queue][ends_[queue]++ % kCapacity];
    entry.start.store(start, kRelaxed);
    entry.freed_at.store(freed_at, kRelaxed);
    return oldest;
  }

  // Calls `release(freed)` for every block. Returns whether there were any.
  template <class Release>
  bool clear(const Release& release) {
    bool had_any = false;
    for (size_t queue = 0; queue < kQueues; ++queue) {
      for (; size_of(queue) > 0; had_any = true) release(pop(queue));
    }
    return had_any;
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (size_t queue = 0; queue < kQueues; ++queue) {
      for (size_t i = firsts_[queue]; i != ends_[queue]; ++i)
        visit(entries_[queue][i % kCapacity].read());
    }
  }

  // Null if the block is not here.
  void* where_freed(uintptr_t start) const {
    for (const auto& queue : entries_) {
      for (const Entry& entry : queue) {
        if (entry.start.load(kRelaxed) == start) return entry.freed_at.load(kRelaxed);
      }
    }
    return nullptr;
  }

 private:
  static constexpr size_t kStepBytes = 16;
  static constexpr size_t kQueues = 2 * ((BlockMap::kSmallBytes / kStepBytes) + 1);

  struct Entry {
    Freed read() const { return {start.load(kRelaxed), freed_at.load(kRelaxed)}; }

    std::atomic<uintptr_t> start;
    std::atomic<void*> freed_at;
  };

  // For all the sizes that share a queue, glibc makes the same chunk for a block and its canary.
  static size_t queue_for(size_t size_bytes, bool is_aligned) {
    return ((size_bytes + sizeof(size_t) - 1) / kStepBytes * 2) + (is_aligned ? 1 : 0);
  }

  size_t size_of(size_t queue) const { return ends_[queue] - firsts_[queue]; }

  Freed pop(size_t queue) {
    Entry& entry = entries_[queue][firsts_[queue]++ % kCapacity];
    const Freed oldest = entry.read();
    entry.start.store(0, kRelaxed);
    return oldest;
  }

  std::array<size_t, kQueues> firsts_;
  std::array<size_t, kQueues> ends_;
  std::array<std::array<Entry, kCapacity>, kQueues> entries_;
};

}  // namespace tensan::checker
