#include "tensan/preload/heap/block_map.h"

#include <array>
#include <atomic>
#include <bit>

#include "tensan/preload/support/memory.h"

namespace tensan::preload {
namespace {

constexpr int kAddressBits = 47;
constexpr int kRegionBits = 26;

// A small block has one entry, for the cell in which it starts. glibc's blocks are at least a cell
// apart. Under another allocator a neighbour may take the entry, which makes the block unknown.
constexpr int kCellBits = 5;
constexpr int kSmallBits = 9;
struct SmallEntry {
  uint32_t is_set : 1;
  uint32_t is_freed : 1;
  uint32_t offset_words : kCellBits - 3;
  uint32_t size_bytes : kSmallBits;
  uint32_t allocated_at : kStackIdBits;
  uint32_t unused : 1;
};

// A larger block belongs to the last level whose spacing it reaches, and has the entry for each
// multiple of that spacing within it.
constexpr std::array kSpacingBits = {kSmallBits, 14, 19, 24};
struct Details {
  uint64_t size_bytes : 45;  // 0 if the entry is empty.
  uint64_t is_freed : 1;
  uint64_t allocated_at : kStackIdBits;
};
struct LargeEntry {
  std::atomic<uintptr_t> start;
  std::atomic<uint64_t> details;
};

constexpr size_t entries_before(size_t level) {
  size_t count = 0;
  for (size_t i = 0; i < level; ++i) count += size_t{1} << (kRegionBits - kSpacingBits[i]);
  return count;
}

struct Region {
  std::array<std::atomic<uint32_t>, size_t{1} << (kRegionBits - kCellBits)> small;
  std::array<LargeEntry, entries_before(kSpacingBits.size())> large;
};
using Directory = std::array<std::atomic<Region*>, size_t{1} << (kAddressBits - kRegionBits)>;
constinit std::atomic<Directory*> directory{nullptr};

Region* find_region(uintptr_t address) {
  Directory* const regions = directory.load(std::memory_order_acquire);
  if (regions == nullptr || address >> kAddressBits != 0) return nullptr;
  return (*regions)[address >> kRegionBits].load(std::memory_order_acquire);
}

Region* make_region(uintptr_t address) {
  Directory* const regions = map_once(directory);
  if (regions == nullptr || address >> kAddressBits != 0) return nullptr;
  return map_once((*regions)[address >> kRegionBits]);
}

std::atomic<uint32_t>& small_entry(Region& region, uintptr_t address) {
  return region.small[(address >> kCellBits) % region.small.size()];
}

LargeEntry& large_entry(Region& region, size_t level, uintptr_t address) {
  constexpr std::array kFirst = {entries_before(0), entries_before(1), entries_before(2),
                                 entries_before(3)};
  return region
      .large[kFirst[level] + (address % (uintptr_t{1} << kRegionBits) >> kSpacingBits[level])];
}

std::optional<Block> read_small(Region& region, uintptr_t address) {
  const auto entry = std::bit_cast<SmallEntry>(small_entry(region, address).load(kRelaxed));
  if (!entry.is_set) return std::nullopt;
  const uintptr_t start = (address >> kCellBits << kCellBits) + (entry.offset_words * uintptr_t{8});
  return Block{start, entry.size_bytes, entry.allocated_at, entry.is_freed != 0};
}

// The entry may be a neighbour's, which another thread is changing.
std::optional<Block> read_large(size_t level, uintptr_t address) {
  Region* const region = find_region(address);
  if (region == nullptr) return std::nullopt;
  const LargeEntry& entry = large_entry(*region, level, address);
  const uint64_t word = entry.details.load(std::memory_order_acquire);
  if (word == 0) return std::nullopt;
  const uintptr_t start = entry.start.load(std::memory_order_acquire);
  if (entry.details.load(kRelaxed) != word) return std::nullopt;
  const auto details = std::bit_cast<Details>(word);
  return Block{start, details.size_bytes, static_cast<StackId>(details.allocated_at),
               details.is_freed != 0};
}

uintptr_t round_up(uintptr_t address, size_t level) {
  const uintptr_t spacing = uintptr_t{1} << kSpacingBits[level];
  return (address + spacing - 1) & ~(spacing - 1);
}

void write_large(const Block& block, uint64_t details) {
  size_t level = 0;
  while (level + 1 < kSpacingBits.size() && block.size_bytes >> kSpacingBits[level + 1] != 0)
    ++level;
  for (uintptr_t address = round_up(block.start, level); address < block.start + block.size_bytes;
       address += uintptr_t{1} << kSpacingBits[level]) {
    Region* const region = make_region(address);
    if (region == nullptr) continue;
    LargeEntry& entry = large_entry(*region, level, address);
    if (details != 0) {
      entry.start.store(block.start, std::memory_order_release);
    } else if (entry.start.load(kRelaxed) != block.start) {
      continue;  // The record was stale, and the entry is another block's by now.
    }
    entry.details.store(details, std::memory_order_release);
  }
}

bool is_small(const Block& block) { return block.size_bytes >> kSmallBits == 0; }

constexpr StackId kStackMask = (StackId{1} << kStackIdBits) - 1;

}  // namespace

void record_block(const Block& block) {
  if (!is_small(block)) {
    constexpr uint64_t kSizeMask = (uint64_t{1} << 45) - 1;
    const Details details = {block.size_bytes & kSizeMask, block.is_freed,
                             block.allocated_at & kStackMask};
    if (block.size_bytes <= kSizeMask) write_large(block, std::bit_cast<uint64_t>(details));
  } else if (Region* const region = block.start % 8 == 0 ? make_region(block.start) : nullptr) {
    const SmallEntry entry = {1,
                              block.is_freed,
                              static_cast<uint32_t>(block.start / 8) & 3,
                              static_cast<uint32_t>(block.size_bytes) & 0x1ff,
                              block.allocated_at & kStackMask,
                              0};
    small_entry(*region, block.start).store(std::bit_cast<uint32_t>(entry), kRelaxed);
  }
}

void erase_block(const Block& block) {
  if (!is_small(block)) return write_large(block, 0);
  if (Region* const region = find_region(block.start))
    small_entry(*region, block.start).store(0, kRelaxed);
}

std::optional<Block> block_starting_at(uintptr_t address) {
  if (Region* const region = find_region(address)) {
    if (const auto block = read_small(*region, address); block && block->start == address)
      return block;
  }
  for (size_t level = 0; level < kSpacingBits.size(); ++level) {
    if (const auto block = read_large(level, round_up(address, level));
        block && block->start == address)
      return block;
  }
  return std::nullopt;
}

std::optional<Block> block_around(uintptr_t address, bool or_just_past) {
  const auto holds = [&](const std::optional<Block>& block) {
    return block && (address - block->start < block->size_bytes + (or_just_past ? 1 : 0) ||
                     address == block->start);
  };
  if (Region* const region = find_region(address)) {
    // The nearest small block that starts at or before the address is the only one that can hold
    // it.
    const uintptr_t cell = address >> kCellBits;
    const uintptr_t reach =
        std::min<uintptr_t>(cell % region->small.size(), uintptr_t{1} << (kSmallBits - kCellBits));
    for (uintptr_t back = 0; back <= reach; ++back) {
      const std::optional<Block> block = read_small(*region, (cell - back) << kCellBits);
      if (holds(block)) return block;
      if (block && block->start <= address) break;
    }
  }
  for (size_t level = 0; level < kSpacingBits.size(); ++level) {
    const uintptr_t above = round_up(address, level);
    for (const uintptr_t multiple : {above, above - (uintptr_t{1} << kSpacingBits[level])}) {
      if (const std::optional<Block> block = read_large(level, multiple); holds(block))
        return block;
    }
  }
  return std::nullopt;
}

int64_t small_block_bytes(uintptr_t address) {
  Region* const region = find_region(address);
  const std::optional<Block> block =
      region != nullptr ? read_small(*region, address) : std::nullopt;
  return block && block->start == address && !block->is_freed
             ? static_cast<int64_t>(block->size_bytes)
             : 0;
}

std::optional<Block> longest_block_around(uintptr_t address) {
  std::optional<Block> longest;
  const auto consider = [&](const std::optional<Block>& block) {
    if (!block || address - block->start > block->size_bytes) return;
    if (!longest || block->start + block->size_bytes > longest->start + longest->size_bytes)
      longest = block;
  };
  for (uintptr_t back = 0; back <= uintptr_t{1} << kSmallBits; back += uintptr_t{1} << kCellBits) {
    if (Region* const region = find_region(address - back))
      consider(read_small(*region, address - back));
  }
  for (size_t level = 0; level < kSpacingBits.size(); ++level) {
    consider(read_large(level, round_up(address, level)));
    consider(read_large(level, round_up(address, level) - (uintptr_t{1} << kSpacingBits[level])));
  }
  return longest;
}

}  // namespace tensan::preload
