#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "tensan/checker/core/arena.h"
#include "tensan/checker/core/block_map.h"

namespace tensan::checker {

// Keeps one thread's latest freed blocks from being used again. While a block is here nothing else
// can have its address, so an array inside it is certainly a freed one.
//
// Only the owning thread may change it. Any thread may call where_freed().
class Quarantine {
 public:
  struct Limits {
    size_t blocks;
    size_t bytes;
  };

  // There are two queues, so that a stream of small blocks does not push the matrices out.
  static constexpr size_t kLargeBytes = size_t{32} << 10;
  static constexpr Limits kSmallLimits = {256, size_t{1} << 20};
  static constexpr Limits kLargeLimits = {32, size_t{8} << 20};

  // The caller gives the pages of a block this large back to the kernel, as glibc would have done.
  // It then counts as half of the large queue.
  static constexpr size_t kHugeBytes = size_t{32} << 20;

  // Takes the block, whatever its size. First it calls `release(block)` for the oldest ones, until
  // there is room. Those have only their start and size, and where_freed() still knows them.
  template <class Release>
  void add(const Block& block, StackId freed_at, const Release& release) {
    if (block.size_bytes < kLargeBytes) {
      small_.push(block, freed_at, release);
    } else {
      large_.push(block, freed_at, release);
    }
  }

  // The block that will be released next, of those like this one. It has only its start and size.
  Block next_out(const Block& like) const {
    return like.size_bytes < kLargeBytes ? small_.oldest() : large_.oldest();
  }

  // Releases every block. Returns whether there were any.
  template <class Release>
  bool clear(const Release& release) {
    const bool had_small = small_.clear(release);
    return large_.clear(release) || had_small;
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    small_.for_each(visit);
    large_.for_each(visit);
  }

  // 0 if the block is not here.
  StackId where_freed(uintptr_t start) const { return small_.find(start) | large_.find(start); }

 private:
  template <size_t kMostBlocks, size_t kMostBytes>
  class Queue {
   public:
    template <class Release>
    void push(const Block& block, StackId freed_at, const Release& release) {
      const size_t cost = cost_bytes(block.size_bytes);
      while (size_ == kMostBlocks || (size_ > 0 && used_bytes_ + cost > kMostBytes)) pop(release);
      Entry& entry = entries_[(first_ + size_++) % kMostBlocks];
      entry.size_bytes = block.size_bytes;
      entry.freed_at.store(freed_at, kRelaxed);
      entry.start.store(block.start, std::memory_order_release);
      used_bytes_ += cost;
    }

    template <class Release>
    bool clear(const Release& release) {
      const bool had_any = size_ > 0;
      while (size_ > 0) pop(release);
      return had_any;
    }

    Block oldest() const { return at(0); }

    template <class Visit>
    void for_each(const Visit& visit) const {
      for (size_t place = 0; place < size_; ++place) visit(at(place));
    }

    StackId find(uintptr_t start) const {
      for (const Entry& entry : entries_) {
        if (start != 0 && entry.start.load(std::memory_order_acquire) == start)
          return entry.freed_at.load(kRelaxed);
      }
      return 0;
    }

   private:
    struct Entry {
      std::atomic<uintptr_t> start;  // 0 if the entry is not in use.
      size_t size_bytes;
      std::atomic<StackId> freed_at;
    };

    Block at(size_t place) const {
      const Entry& entry = entries_[(first_ + place) % kMostBlocks];
      return {entry.start.load(kRelaxed), entry.size_bytes, {}, true};
    }

    static size_t cost_bytes(size_t size_bytes) {
      return size_bytes < kHugeBytes ? size_bytes : kLargeLimits.bytes / 2;
    }

    template <class Release>
    void pop(const Release& release) {
      const Block block = oldest();
      release(block);
      entries_[first_].start.store(0, kRelaxed);
      first_ = (first_ + 1) % kMostBlocks;
      --size_;
      used_bytes_ -= cost_bytes(block.size_bytes);
    }

    std::array<Entry, kMostBlocks> entries_ = {};
    size_t first_ = 0;
    size_t size_ = 0;
    size_t used_bytes_ = 0;
  };

  Queue<kSmallLimits.blocks, kSmallLimits.bytes> small_;
  Queue<kLargeLimits.blocks, kLargeLimits.bytes> large_;
};

}  // namespace tensan::checker
