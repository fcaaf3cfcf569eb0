#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "tensan/base/sync/owner_lock.h"
#include "tensan/checker/core/block_map.h"

namespace tensan::checker {

// An allocator whose blocks end at an inaccessible page, and become inaccessible when freed.
//
// Its address space has a zone for each size of slot, and the sizes are powers of two. A block ends
// at the middle of its slot. Only the pages that it touches are open, so the rest of the slot
// guards it on both sides, and costs no memory. The open bytes around it hold canaries.
class GuardedHeap {
 public:
  // How pages are closed. Guard markers need Linux 6.13. They are faster than mprotect, and do not
  // split the mapping, so the kernel's limit on mappings does not apply.
  enum class Method : uint8_t { kMarkers, kProtection };
  static Method best_method();

  // Each live block that is protected with mprotect takes two mappings. This uses half of the
  // kernel's default limit.
  static constexpr size_t kMostProtectedBlocks = 16000;

  struct Record {
    Block block;
    Origin freed_at;
  };

  // Reserves up to `most_bytes` of address space. Call it once. If it fails, so does allocate().
  void reserve(size_t most_bytes, Method method);

  bool contains(uintptr_t address) const {
    return address >= begin_.load(kRelaxed) && address < end_.load(kRelaxed);
  }

  // Returns the start of a zeroed block, or 0. `alignment` is a power of two.
  uintptr_t allocate(size_t size_bytes, size_t alignment, Origin origin);

  // Returns false if another thread has freed the block meanwhile.
  bool free(const Block& block, Origin origin);

  // The live or freed block that is nearest to an address in the heap.
  std::optional<Record> nearest(uintptr_t address) const;

  static Canary canary_before(const Block& block);
  Canary canary_after(const Block& block) const;

  // Opens the closed page at an address, so that an access to it can go ahead. Returns false if it
  // cannot. If it is the page after a block, and `is_watched`, that block's canary grows to cover
  // it.
  bool open_page_at(uintptr_t address, bool is_watched = true);

  // Closes the pages that open_page_at() has opened around live blocks.
  void close_stray_pages();

  // The memory that live blocks take beyond their own sizes.
  size_t overhead_bytes() const { return overhead_bytes_.load(kRelaxed); }

  size_t protected_blocks() const { return protected_blocks_.load(kRelaxed); }

  // Whether the address is on one of the pages that a live block has open.
  bool is_open(uintptr_t address) const;

  // Calls `visit(block)` for each live block.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Zone& zone : zones_) {
      for (size_t i = 0; i < zone.used.load(std::memory_order_acquire); ++i) {
        if (zone.slots[i].state == State::kLive) visit(zone.slots[i].block());
      }
    }
  }

 private:
  static constexpr size_t kZones = 20;

  enum class State : uint8_t { kUnused, kLive, kFreed };

  struct Slot {
    Block block() const {
      return {start, size_bytes, allocated_at, state == State::kFreed, /*has_canary=*/true};
    }

    uintptr_t start;
    size_t size_bytes;
    Origin allocated_at;
    Origin freed_at;
    uint32_t next_freed;  // The index of the slot that was freed after this one.
    std::atomic<State> state;
    std::atomic<bool> has_stray_pages;  // Whether open_page_at() has been used in it.
    std::atomic<bool> has_long_canary;
  };

  struct Zone {
    uintptr_t begin = 0;
    size_t slot_bytes = 0;
    bool uses_markers = false;
    std::atomic<bool> was_refused_markers{false};  // Then some of its pages are protected instead.
    Slot* slots = nullptr;
    std::atomic<size_t> used{0};
    size_t prepared_bytes = 0;
    // A queue of freed slots.
    uint32_t oldest = 0;
    uint32_t newest = 0;
    size_t freed = 0;
  };

  struct Pages {
    uintptr_t begin;
    size_t size_bytes;
  };

  static Pages pages_of(const Block& block);
  static bool open(const Zone& zone, Pages pages);
  static void close(Zone& zone, Pages pages);

  Zone& zone_at(uintptr_t address) { return zones_[(address - begin_) / zone_bytes_]; }
  Slot* slot_at(uintptr_t address) const;
  std::optional<size_t> take_slot(Zone& zone);
  bool prepare_next_slot(Zone& zone) const;
  void queue_slot(Zone& zone, size_t index);

  std::atomic<uintptr_t> begin_{0};
  std::atomic<uintptr_t> end_{0};
  size_t zone_bytes_ = 0;
  std::array<Zone, kZones> zones_ = {};
  std::atomic<size_t> overhead_bytes_{0};
  std::atomic<size_t> protected_blocks_{0};

  // Guards the zones' queues and growth. A forked child finds it free, so each change is ordered
  // to leave them usable at any point. At worst the child never reuses some slots.
  internal::OwnerLock lock_;
};

}  // namespace tensan::checker
