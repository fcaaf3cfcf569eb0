// Finds the heap block around an address, in a time that does not depend on how many there are.
//
// Records are kept in tables that mirror the address space. Two live blocks never share an entry,
// so threads need no lock and no atomic read-modify-write.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "tensan/preload/support/stacks.h"

namespace tensan::preload {

struct Block {
  uintptr_t start;
  size_t size_bytes;
  StackId allocated_at;
  bool is_freed;  // It is in quarantine.
};

// Replaces any record of the same block. A block that cannot be recorded is just unknown.
void record_block(const Block& block);
void erase_block(const Block& block);

std::optional<Block> block_starting_at(uintptr_t address);

// The size of a small, live block that starts at the address, or 0. It is the quickest look-up.
int64_t small_block_bytes(uintptr_t address);

// `or_just_past` also accepts the address at which a block ends.
std::optional<Block> block_around(uintptr_t address, bool or_just_past);

// Where blocks have been freed unseen, several records can hold an address. This gives the one that
// reaches furthest.
std::optional<Block> longest_block_around(uintptr_t address);

}  // namespace tensan::preload
