#pragma once

#include <algorithm>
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

  // The size of the chunk that glibc makes for a block and its canary.
  static constexpr size_t chunk_bytes(size_t size_bytes) {
    return std::max(
        BlockMap::kLineBytes,
        (size_bytes + Canary::kLeastBytes + sizeof(size_t) + kStepBytes - 1) & ~(kStepBytes - 1));
  }

  // Returns a block with room for `size_bytes`, which is small, and a canary, if one is due.
  Freed take(size_t size_bytes, size_t alignment) {
    Queue& aligned = queue_for(size_bytes, /*is_aligned=*/true);
    Queue& plain = queue_for(size_bytes, /*is_aligned=*/false);
    Queue& queue = alignment <= kStepBytes && plain.size() > kDelay ? plain : aligned;
    return queue.size() > kDelay ? queue.pop() : Freed();
  }

  // Takes a small block. Returns the old one that this pushes out, if any.
  // `freed_at` is only a return address, since a stack would take as long as all the rest.
  [[gnu::always_inline]] Freed add(uintptr_t start, size_t size_bytes, void* freed_at) {
    Queue& queue = queue_for(size_bytes, start % kMostAlignment == 0);
    const Freed oldest = queue.size() == kCapacity ? queue.pop() : Freed();
    Entry& entry = queue.entries[queue.end++ % kCapacity];
    entry.start.store(start, kRelaxed);
    entry.freed_at.store(freed_at, kRelaxed);
    return oldest;
  }

  // Calls `release(freed)` for every block. Returns whether there were any.
  template <class Release>
  bool clear(const Release& release) {
    bool had_any = false;
    for (Queue& queue : queues_) {
      for (; queue.size() > 0; had_any = true) release(queue.pop());
    }
    return had_any;
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Queue& queue : queues_) {
      for (size_t i = queue.first; i != queue.end; ++i) visit(queue.entries[i % kCapacity].read());
    }
  }

  // Null if the block is not here.
  void* where_freed(uintptr_t start) const {
    for (const Queue& queue : queues_) {
      for (const Entry& entry : queue.entries) {
        if (entry.start.load(kRelaxed) == start) return entry.freed_at.load(kRelaxed);
      }
    }
    return nullptr;
  }

 private:
  static constexpr size_t kStepBytes = 16;
  static constexpr size_t kClasses = (BlockMap::kSmallBytes / kStepBytes) + 3;

  struct Entry {
    Freed read() const { return {start.load(kRelaxed), freed_at.load(kRelaxed)}; }

    std::atomic<uintptr_t> start;
    std::atomic<void*> freed_at;
  };

  struct Queue {
    size_t size() const { return end - first; }

    Freed pop() {
      Entry& entry = entries[first++ % kCapacity];
      const Freed oldest = entry.read();
      entry.start.store(0, kRelaxed);
      return oldest;
    }

    size_t first;
    size_t end;
    std::array<Entry, kCapacity> entries;
  };

  Queue& queue_for(size_t size_bytes, bool is_aligned) {
    return queues_[(chunk_bytes(size_bytes) / kStepBytes * 2) + (is_aligned ? 1 : 0)];
  }

  std::array<Queue, 2 * kClasses> queues_;
};

}  // namespace tensan::checker
