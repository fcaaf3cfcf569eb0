// Compares a block's record with what glibc's allocator keeps around the block.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "tensan/checker/core/block_map.h"

namespace tensan::checker {

// The two words before each of glibc's blocks.
struct ChunkHeader {
  // Reads the header of the block at `block_start`. Returns nothing if that is unreadable.
  static std::optional<ChunkHeader> before(uintptr_t block_start);

  size_t size_bytes() const { return size_and_flags & ~size_t{7}; }
  bool is_previous_in_use() const { return (size_and_flags & 1) != 0; }
  bool is_mapped() const { return (size_and_flags & 2) != 0; }
  size_t usable_bytes() const { return size_bytes() - (is_mapped() ? 16 : 8); }

  size_t previous_bytes;  // Of a free neighbour, or of the padding at the start of a mapping.
  size_t size_and_flags;
};

// Whether glibc could have given this chunk for the block's size.
bool matches_record(const ChunkHeader& chunk, const Block& block);

// Whether the header is so far from what the block needs that something must have overwritten it.
bool is_overwritten(const ChunkHeader& chunk, const Block& block);

// Whether the chunk of the block at `start` is allocated, as far as its neighbours show.
bool is_in_use(const ChunkHeader& chunk, uintptr_t start);

}  // namespace tensan::checker
