// The checker's records of the program's heap blocks.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "tensan/base/arch/processor.h"
#include "tensan/checker/core/canary.h"
#include "tensan/checker/core/stack_store.h"

namespace tensan::checker {

struct Block {
  uintptr_t end() const { return start + size_bytes; }
  size_t canary_bytes() const { return has_canary ? Canary::bytes_after(size_bytes) : 0; }
  Canary canary() const { return {end(), canary_bytes()}; }
  bool operator==(const Block&) const = default;

  uintptr_t start;
  size_t size_bytes;
  Origin allocated_at;
  bool is_freed = false;  // It is in quarantine.
  bool has_canary = false;
};

// Finds the heap block around an address, in a time that does not depend on how many there are.
//
// Records are kept in tables that mirror the address space. Two live blocks never share an entry,
// so threads need no lock and no atomic read-modify-write.
class BlockMap {
 public:
  // Blocks that start closer together than this may replace each other's records. glibc's never do.
  static constexpr size_t kLeastSpacingBytes = 32;

  // Replaces any record of the same block. A block that cannot be recorded is just unknown.
  void record(const Block& block);
  void erase(const Block& block);

  std::optional<Block> starting_at(uintptr_t address) const;

  // The same, but quicker for a block that is not small.
  std::optional<Block> likely_large_starting_at(uintptr_t address) const;

  // Starts loading the entry that erase() will read first.
  void prefetch(const Block& block) const;

  // The size of a small, live block that starts at the address, or 0. It is the quickest look-up.
  int64_t small_block_bytes(uintptr_t address) const;

  // `or_just_past` also accepts the address at which a block ends.
  std::optional<Block> around(uintptr_t address, bool or_just_past) const;
  std::optional<Block> large_around(uintptr_t address, bool or_just_past) const;

  // If blocks were freed without our seeing it, several records can contain an address. This gives
  // the one that ends last.
  std::optional<Block> longest_around(uintptr_t address) const;

  // Calls `visit(block)` for each block, in order of address within each 64 MiB.
  template <class Visit>
  void for_each(const Visit& visit) const {
    constexpr auto kCall = [](const Block& block, const void* context) {
      (*static_cast<const Visit*>(context))(block);
    };
    for_each(kCall, &visit);
  }

  // A block below this size has one entry, for the line of kLineBytes in which it starts. Two can
  // start in one line only if the first is short, which a block with a canary never is. Those first
  // ones have a table apart, which therefore seldom takes any memory.
  static constexpr size_t kLineBytes = 2 * kLeastSpacingBytes;
  static constexpr int kSmallBits = 9;
  static constexpr size_t kSmallBytes = size_t{1} << kSmallBits;

  // The entry of a small block. malloc and free use it directly, to look it up only once.
  class Cell {
   public:
    // `address` is any in the cell's line.
    std::optional<Block> read(uintptr_t address) const {
      const auto bits = std::bit_cast<Bits>(word_.load(std::memory_order_acquire));
      if (!bits.is_set) return std::nullopt;
      return Block{(address & ~(kLineBytes - 1)) + (bits.offset_words * uintptr_t{8}),
                   bits.size_bytes,
                   {static_cast<StackId>(bits.native), static_cast<StackId>(bits.script)},
                   bits.is_freed != 0,
                   bits.has_canary != 0};
    }

    // The size of a live block with a canary that starts at this address. It is quicker than
    // read().
    std::optional<size_t> size_if_live_with_canary(uintptr_t start) const {
      constexpr uint64_t kBelowSize = 0x3f;  // The fields before size_bytes.
      const uint64_t word = word_.load(std::memory_order_acquire);
      const auto wanted = std::bit_cast<uint64_t>(Bits{1, 0, 1, (start / 8) & 7, 0, 0, 0, 0});
      if (start % 8 != 0 || (word & kBelowSize) != wanted) return std::nullopt;
      return size_t{std::bit_cast<Bits>(word).size_bytes};
    }

    void write(const Block& block) {
      const Bits bits = {1,
                         block.is_freed,
                         block.has_canary,
                         (block.start / 8) & 7,
                         block.size_bytes & (kSmallBytes - 1),
                         block.allocated_at.native & kIdMask,
                         block.allocated_at.script & kIdMask,
                         0};
      word_.store(std::bit_cast<uint64_t>(bits), std::memory_order_release);
    }

    void mark_freed() {
      auto bits = std::bit_cast<Bits>(word_.load(kRelaxed));
      bits.is_freed = 1;
      word_.store(std::bit_cast<uint64_t>(bits), std::memory_order_release);
    }

    void clear() { word_.store(0, kRelaxed); }

   private:
    struct Bits {
      uint64_t is_set : 1;
      uint64_t is_freed : 1;
      uint64_t has_canary : 1;
      uint64_t offset_words : 3;
      uint64_t size_bytes : kSmallBits;
      uint64_t native : kStoreIdBits;
      uint64_t script : kStoreIdBits;
      uint64_t unused : 13;
    };

    std::atomic<uint64_t> word_;
  };

  // The cell of any small block with a canary that starts in the address's line. Null if no block
  // has been recorded near there.
  Cell* find_cell(uintptr_t address) const {
    Cells* const cells = find_cells(address);
    return cells != nullptr ? &(*cells)[address / kLineBytes % cells->size()] : nullptr;
  }

  // The same for a block that is known to have a record.
  Cell& cell_of(uintptr_t start) const {
    auto& cells = *reinterpret_cast<Cells*>(
        (*directory_.load(kRelaxed))[start >> kRegionBits].load(kRelaxed));
    return cells[start / kLineBytes % cells.size()];
  }

 private:
  static constexpr int kRegionBits = 26;
  static constexpr uint64_t kIdMask = (uint64_t{1} << kStoreIdBits) - 1;

  using Cells = std::array<Cell, (size_t{1} << kRegionBits) / kLineBytes>;
  struct Region;  // It starts with its Cells.
  using Directory =
      std::array<std::atomic<Region*>, size_t{1} << (internal::arch::kAddressBits - kRegionBits)>;

  Region* find_region(uintptr_t address) const {
    if (address >> internal::arch::kAddressBits != 0) return nullptr;
    Directory* const directory = directory_.load(std::memory_order_acquire);
    if (directory == nullptr) return nullptr;
    return (*directory)[address >> kRegionBits].load(std::memory_order_acquire);
  }
  Cells* find_cells(uintptr_t address) const {
    return reinterpret_cast<Cells*>(find_region(address));
  }

  Region* make_region(uintptr_t address);
  std::optional<Block> read_small(uintptr_t address) const;
  std::optional<Block> read_large(size_t level, uintptr_t address) const;
  std::optional<Block> large_starting_at(uintptr_t address) const;
  void write_large(const Block& block, uint64_t details);
  void for_each(void (*visit)(const Block&, const void* context), const void* context) const;

  std::atomic<Directory*> directory_{nullptr};
  std::atomic<Region*> newest_region_{nullptr};
};

}  // namespace tensan::checker
