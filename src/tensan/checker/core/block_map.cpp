#include "tensan/checker/core/block_map.h"

#include <algorithm>
#include <array>
#include <bit>

#include "tensan/base/arch/processor.h"
#include "tensan/checker/core/arena.h"

namespace tensan::checker {

namespace {

using internal::arch::kAddressBits;

// A block that is not small uses the highest level whose spacing is at most its size. It has an
// entry at each multiple of that spacing inside it.
constexpr std::array kSpacingBits = {BlockMap::kSmallBits, 14, 19, 24};

constexpr int kSizeBits = 44;
struct Details {
  uint64_t size_bytes : kSizeBits;  // 0 if the entry is empty.
  uint64_t is_freed : 1;
  uint64_t has_canary : 1;
  uint64_t native : kStoreIdBits;
};

constexpr int kStartBits = 64 - kStoreIdBits;
struct Start {
  uint64_t words : kStartBits;
  uint64_t script : kStoreIdBits;
};
uintptr_t start_in(uint64_t word) { return std::bit_cast<Start>(word).words * uintptr_t{8}; }

// Regions note which stretches of this size have ever had a block start in them, so that for_each
// need not touch the tables of the rest.
constexpr uintptr_t kStretchBytes = uintptr_t{1} << kSpacingBits[1];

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

bool is_small(const Block& block) { return block.size_bytes < BlockMap::kSmallBytes; }

bool holds(const std::optional<Block>& block, uintptr_t address, bool or_just_past) {
  return block && address >= block->start &&
         (address < block->end() + (or_just_past ? 1 : 0) || address == block->start);
}

size_t level_of(const Block& block) {
  size_t level = 0;
  while (level + 1 < kSpacingBits.size() && block.size_bytes >= spacing_of(level + 1)) ++level;
  return level;
}

bool is_in_first_half(uintptr_t address) {
  return address % BlockMap::kLineBytes < BlockMap::kLeastSpacingBytes;
}

bool can_be_in_a_block(uintptr_t address) { return address != 0 && address >> kAddressBits == 0; }

// Testing first keeps the flag's cache line shared between threads.
void set(std::atomic<bool>& flag) {
  if (!flag.load(kRelaxed)) flag = true;
}

}  // namespace

struct BlockMap::Region {
  static constexpr uintptr_t kBytes = uintptr_t{1} << kRegionBits;

  struct LargeEntry {
    std::atomic<uint64_t> start;
    std::atomic<uint64_t> details;
  };

  static constexpr size_t first_entry(size_t level) {
    return level == 0 ? 0 : first_entry(level - 1) + (kBytes >> kSpacingBits[level - 1]);
  }

  LargeEntry& large_entry(size_t level, uintptr_t address) {
    constexpr std::array kFirst = {first_entry(0), first_entry(1), first_entry(2), first_entry(3)};
    return large[kFirst[level] + (address % kBytes >> kSpacingBits[level])];
  }

  struct Stretch {
    std::atomic<bool> is_used;
    std::atomic<bool> has_short_blocks;
  };
  Stretch& stretch(uintptr_t address) { return stretches[address % kBytes / kStretchBytes]; }

  // The cell of the small block that starts in the address's half of its line, or null.
  Cell* used_cell(uintptr_t address) {
    const size_t line = address % kBytes / kLineBytes;
    const std::optional<Block> block = cells[line].read(address);
    if (block && is_in_first_half(block->start) == is_in_first_half(address)) return &cells[line];
    return is_in_first_half(address) && stretch(address).has_short_blocks.load(kRelaxed)
               ? &short_cells[line]
               : nullptr;
  }

  void write_small(const Block& block) {
    const bool is_short = is_in_first_half(block.start) &&
                          block.size_bytes + block.canary_bytes() <= Canary::kShortBytes;
    if (is_short) set(stretch(block.start).has_short_blocks);
    const size_t line = block.start % kBytes / kLineBytes;
    Cell& cell = (is_short ? short_cells : cells)[line];
    Cell* const stale = used_cell(block.start);
    if (stale != nullptr && stale != &cell && stale->read(block.start)) stale->clear();
    cell.write(block);
  }

  Cells cells;
  Cells short_cells;
  std::array<LargeEntry, (kBytes >> kSmallBits) / 16 * 17> large;  // The levels shrink 32-fold.
  std::array<Stretch, kBytes / kStretchBytes> stretches;
  std::atomic<uintptr_t> end;  // 0 until it is in the list of regions.
  Region* older;
};

inline BlockMap::Region* BlockMap::make_region(uintptr_t address) {
  Directory* const directory = map_once(directory_);
  if (directory == nullptr || address >> kAddressBits != 0) return nullptr;
  Region* const region = map_once((*directory)[address >> kRegionBits]);
  if (region != nullptr && region->end.load(kRelaxed) == 0 &&
      region->end.exchange((address | (Region::kBytes - 1)) + 1) == 0) {
    region->older = newest_region_;
    while (!newest_region_.compare_exchange_weak(region->older, region)) {
    }
  }
  return region;
}

// The small block that starts in the address's half of its line.
inline std::optional<Block> BlockMap::read_small(uintptr_t address) const {
  Region* const region = find_region(address);
  const Cell* const cell = region != nullptr ? region->used_cell(address) : nullptr;
  return cell != nullptr ? cell->read(address) : std::nullopt;
}

// The entry may be a neighbouring block's, which another thread is changing, so `details` is read
// twice to detect a torn record.
inline std::optional<Block> BlockMap::read_large(size_t level, uintptr_t address) const {
  Region* const region = find_region(address);
  if (region == nullptr) return std::nullopt;
  const Region::LargeEntry& entry = region->large_entry(level, address);
  const uint64_t word = entry.details.load(std::memory_order_acquire);
  if (word == 0) return std::nullopt;
  const uint64_t start = entry.start.load(std::memory_order_acquire);
  if (entry.details.load(kRelaxed) != word) return std::nullopt;
  const auto details = std::bit_cast<Details>(word);
  return Block{start_in(start),
               details.size_bytes,
               {static_cast<StackId>(details.native),
                static_cast<StackId>(std::bit_cast<Start>(start).script)},
               details.is_freed != 0,
               details.has_canary != 0};
}

// `details` of 0 erases the record.
void BlockMap::write_large(const Block& block, uint64_t details) {
  const Start start = {(block.start / 8) & ((uint64_t{1} << kStartBits) - 1),
                       block.allocated_at.script & kIdMask};
  const size_t level = level_of(block);
  for (uintptr_t address = multiple_above(block.start, level); address < block.end();
       address += spacing_of(level)) {
    Region* const region = make_region(address);
    if (region == nullptr) continue;
    Region::LargeEntry& entry = region->large_entry(level, address);
    if (details != 0) {
      entry.start.store(std::bit_cast<uint64_t>(start), std::memory_order_release);
    } else if (start_in(entry.start.load(kRelaxed)) != block.start) {
      continue;  // The record was stale, and the entry is another block's by now.
    }
    entry.details.store(details, std::memory_order_release);
  }
}

void BlockMap::record(const Block& block) {
  constexpr uint64_t kSizeMask = (uint64_t{1} << kSizeBits) - 1;
  Region* const region =
      block.start % 8 == 0 && block.size_bytes <= kSizeMask ? make_region(block.start) : nullptr;
  if (region == nullptr) return;
  set(region->stretch(block.start).is_used);
  if (is_small(block)) return region->write_small(block);
  const Details details = {block.size_bytes & kSizeMask, block.is_freed, block.has_canary,
                           block.allocated_at.native & kIdMask};
  write_large(block, std::bit_cast<uint64_t>(details));
}

void BlockMap::erase(const Block& block) {
  if (!is_small(block)) return write_large(block, 0);
  Region* const region = find_region(block.start);
  if (Cell* const cell = region != nullptr ? region->used_cell(block.start) : nullptr)
    cell->clear();
}

void BlockMap::prefetch(const Block& block) const {
  if (is_small(block)) return __builtin_prefetch(find_cell(block.start));
  const size_t level = level_of(block);
  const uintptr_t address = multiple_above(block.start, level);
  if (Region* const region = find_region(address))
    __builtin_prefetch(&region->large_entry(level, address));
}

void BlockMap::for_each(void (*visit)(const Block&, const void*), const void* context) const {
  const auto visit_large = [&](size_t level, uintptr_t after, uintptr_t end) {
    const std::optional<Block> block = read_large(level, multiple_above(end - 1, level));
    if (block && block->start > after && block->start < end) visit(*block, context);
  };
  for (Region* region = newest_region_; region != nullptr; region = region->older) {
    const uintptr_t region_end = region->end;
    for (uintptr_t first = region_end - Region::kBytes; first < region_end; first += kSmallBytes) {
      if (!region->stretch(first).is_used.load(kRelaxed)) {
        first += kStretchBytes - kSmallBytes;
        continue;
      }
      // A large block that starts in this piece is the only one there, or the last.
      for (size_t level = 0; level < kSpacingBits.size(); ++level) {
        const std::optional<Block> block = read_large(level, multiple_above(first, level));
        if (block && block->start == first) visit(*block, context);
      }
      for (uintptr_t cell = first; cell < first + kSmallBytes; cell += kLeastSpacingBytes) {
        if (const std::optional<Block> block = read_small(cell)) visit(*block, context);
      }
      for (size_t level = 0; level < kSpacingBits.size(); ++level)
        visit_large(level, first, first + kSmallBytes);
    }
  }
}

std::optional<Block> BlockMap::starting_at(uintptr_t address) const {
  if (const auto block = read_small(address); block && block->start == address) return block;
  return large_starting_at(address);
}

std::optional<Block> BlockMap::likely_large_starting_at(uintptr_t address) const {
  const std::optional<Block> block = large_starting_at(address);
  return block ? block : starting_at(address);
}

std::optional<Block> BlockMap::large_starting_at(uintptr_t address) const {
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
  // Only the nearest small block that starts at or before the address can hold it.
  const uintptr_t reach = std::min(address, uintptr_t{1} << kSmallBits);
  for (uintptr_t back = 0; back <= reach; back += kLeastSpacingBytes) {
    const std::optional<Block> block = read_small(address - back);
    if (holds(block, address, or_just_past)) return block;
    if (block && block->start <= address) break;
  }
  return large_around(address, or_just_past);
}

std::optional<Block> BlockMap::large_around(uintptr_t address, bool or_just_past) const {
  if (!can_be_in_a_block(address)) return std::nullopt;
  for (size_t level = 0; level < kSpacingBits.size(); ++level) {
    for (const uintptr_t multiple : multiples_around(address, level)) {
      if (const std::optional<Block> block = read_large(level, multiple);
          holds(block, address, or_just_past))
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
