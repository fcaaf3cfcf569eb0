#include "tensan/checker/core/block_map.h"

#include <algorithm>
#include <array>
#include <bit>

#include "tensan/base/arch/processor.h"
#include "tensan/checker/core/arena.h"

namespace tensan::checker {

namespace {

using internal::arch::kAddressBits;

constexpr int kRegionBits = 26;

// A small block has one entry, for the cell in which it starts.
constexpr int kCellBits = std::countr_zero(BlockMap::kLeastSpacingBytes);
constexpr int kSmallBits = 9;
struct SmallEntry {
  uint32_t is_set : 1;
  uint32_t is_freed : 1;
  uint32_t offset_words : kCellBits - 3;
  uint32_t size_bytes : kSmallBits;
  uint32_t allocated_at : kStackIdBits;
  uint32_t unused : 1;
};

// A larger block uses the highest level whose spacing is at most its size. It has an entry at each
// multiple of that spacing inside it.
constexpr std::array kSpacingBits = {kSmallBits, 14, 19, 24};
struct Details {
  uint64_t size_bytes : 45;  // 0 if the entry is empty.
  uint64_t is_freed : 1;
  uint64_t allocated_at : kStackIdBits;
};
constexpr size_t entries_before(size_t level) {
  size_t count = 0;
  for (size_t i = 0; i < level; ++i) count += size_t{1} << (kRegionBits - kSpacingBits[i]);
  return count;
}

constexpr StackId kStackMask = (StackId{1} << kStackIdBits) - 1;

uintptr_t spacing_of(size_t level) { return uintptr_t{1} << kSpacingBits[level]; }

uintptr_t multiple_below(uintptr_t address, size_t level) {
  return address & ~(spacing_of(level) - 1);
}
uintptr_t multiple_above(uintptr_t address, size_t level) {
  return multiple_below(address + spacing_of(level) - 1, level);
}

// A large block that holds the address, or ends there, has an entry at one of these.
std::array<uintptr_t, 2> multiples_around(uintptr_t address, size_t level) {
  return {multiple_above(address, level), multiple_below(address - 1, level)};
}

bool is_small(const Block& block) { return block.size_bytes >> kSmallBits == 0; }

bool can_be_in_a_block(uintptr_t address) { return address != 0 && address >> kAddressBits == 0; }

}  // namespace

struct BlockMap::Region {
  struct LargeEntry {
    std::atomic<uintptr_t> start;
    std::atomic<uint64_t> details;
  };

  std::atomic<uint32_t>& small_entry(uintptr_t address) {
    return small[(address >> kCellBits) % small.size()];
  }

  LargeEntry& large_entry(size_t level, uintptr_t address) {
    constexpr std::array kFirst = {entries_before(0), entries_before(1), entries_before(2),
                                   entries_before(3)};
    return large[kFirst[level] + (address % (uintptr_t{1} << kRegionBits) >> kSpacingBits[level])];
  }

  std::array<std::atomic<uint32_t>, size_t{1} << (kRegionBits - kCellBits)> small;
  std::array<LargeEntry, entries_before(kSpacingBits.size())> large;
};

struct BlockMap::Directory {
  std::array<std::atomic<Region*>, size_t{1} << (kAddressBits - kRegionBits)> regions;
};

inline BlockMap::Region* BlockMap::find_region(uintptr_t address) const {
  Directory* const directory = directory_.load(std::memory_order_acquire);
  if (directory == nullptr || address >> kAddressBits != 0) return nullptr;
  return directory->regions[address >> kRegionBits].load(std::memory_order_acquire);
}

inline BlockMap::Region* BlockMap::make_region(uintptr_t address) {
  Directory* const directory = map_once(directory_);
  if (directory == nullptr || address >> kAddressBits != 0) return nullptr;
  return map_once(directory->regions[address >> kRegionBits]);
}

// The small block that starts in the address's cell.
inline std::optional<Block> BlockMap::read_small(uintptr_t address) const {
  Region* const region = find_region(address);
  if (region == nullptr) return std::nullopt;
  const auto entry = std::bit_cast<SmallEntry>(region->small_entry(address).load(kRelaxed));
  if (!entry.is_set) return std::nullopt;
  const uintptr_t start = (address >> kCellBits << kCellBits) + (entry.offset_words * uintptr_t{8});
  return Block{start, entry.size_bytes, entry.allocated_at, entry.is_freed != 0};
}

// The entry may be a neighbouring block's, which another thread is changing, so `details` is read
// twice to detect a torn record.
inline std::optional<Block> BlockMap::read_large(size_t level, uintptr_t address) const {
  Region* const region = find_region(address);
  if (region == nullptr) return std::nullopt;
  const Region::LargeEntry& entry = region->large_entry(level, address);
  const uint64_t word = entry.details.load(std::memory_order_acquire);
  if (word == 0) return std::nullopt;
  const uintptr_t start = entry.start.load(std::memory_order_acquire);
  if (entry.details.load(kRelaxed) != word) return std::nullopt;
  const auto details = std::bit_cast<Details>(word);
  return Block{start, details.size_bytes, static_cast<StackId>(details.allocated_at),
               details.is_freed != 0};
}

// `details` of 0 erases the record.
void BlockMap::write_large(const Block& block, uint64_t details) {
  size_t level = 0;
  while (level + 1 < kSpacingBits.size() && block.size_bytes >= spacing_of(level + 1)) ++level;
  for (uintptr_t address = multiple_above(block.start, level); address < block.end();
       address += spacing_of(level)) {
    Region* const region = make_region(address);
    if (region == nullptr) continue;
    Region::LargeEntry& entry = region->large_entry(level, address);
    if (details != 0) {
      entry.start.store(block.start, std::memory_order_release);
    } else if (entry.start.load(kRelaxed) != block.start) {
      continue;  // The record was stale, and the entry is another block's by now.
    }
    entry.details.store(details, std::memory_order_release);
  }
}

void BlockMap::record(const Block& block) {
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
    region->small_entry(block.start).store(std::bit_cast<uint32_t>(entry), kRelaxed);
  }
}

void BlockMap::erase(const Block& block) {
  if (!is_small(block)) return write_large(block, 0);
  if (Region* const region = find_region(block.start))
    region->small_entry(block.start).store(0, kRelaxed);
}

std::optional<Block> BlockMap::starting_at(uintptr_t address) const {
  if (const auto block = read_small(address); block && block->start == address) return block;
  if (!can_be_in_a_block(address)) return std::nullopt;
  for (size_t level = 0; level < kSpacingBits.size(); ++level) {
    const std::optional<Block> block = read_large(level, multiple_above(address, level));
    if (block && block->start == address) return block;
  }
  return std::nullopt;
}

int64_t BlockMap::small_block_bytes(uintptr_t address) const {
  const std::optional<Block> block = read_small(address);
  return block && block->start == address && !block->is_freed
             ? static_cast<int64_t>(block->size_bytes)
             : 0;
}

std::optional<Block> BlockMap::around(uintptr_t address, bool or_just_past) const {
  if (!can_be_in_a_block(address)) return std::nullopt;
  const auto holds = [&](const std::optional<Block>& block) {
    return block && address >= block->start &&
           (address < block->end() + (or_just_past ? 1 : 0) || address == block->start);
  };
  // Only the nearest small block that starts at or before the address can hold it.
  const uintptr_t reach = std::min(address, uintptr_t{1} << kSmallBits);
  for (uintptr_t back = 0; back <= reach; back += kLeastSpacingBytes) {
    const std::optional<Block> block = read_small(address - back);
    if (holds(block)) return block;
    if (block && block->start <= address) break;
  }
  for (size_t level = 0; level < kSpacingBits.size(); ++level) {
    for (const uintptr_t multiple : multiples_around(address, level)) {
      if (const std::optional<Block> block = read_large(level, multiple); holds(block))
        return block;
    }
  }
  return std::nullopt;
}

std::optional<Block> BlockMap::longest_around(uintptr_t address) const {
  if (!can_be_in_a_block(address)) return std::nullopt;
  std::optional<Block> longest;
  const auto consider = [&](const std::optional<Block>& block) {
    if (!block || address < block->start || address > block->end()) return;
    if (!longest || block->end() > longest->end()) longest = block;
  };
  const uintptr_t reach = std::min(address, uintptr_t{1} << kSmallBits);
  for (uintptr_t back = 0; back <= reach; back += kLeastSpacingBytes)
    consider(read_small(address - back));
  for (size_t level = 0; level < kSpacingBits.size(); ++level) {
    for (const uintptr_t multiple : multiples_around(address, level))
      consider(read_large(level, multiple));
  }
  return longest;
}

}  // namespace tensan::checker
