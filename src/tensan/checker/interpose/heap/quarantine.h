// Each thread's Quarantine, joined to the record of blocks and to the real allocator.
#pragma once

#include "tensan/checker/core/block_map.h"

namespace tensan::checker {

// Puts a block that the program has just freed in quarantine, and really frees older ones.
void quarantine(Block block, StackId freed_at);

// Frees the blocks in this thread's quarantine. Returns whether there were any.
bool empty_quarantine();

// Where the block was freed, or 0 if it has left quarantine.
StackId where_freed(uintptr_t start);

}  // namespace tensan::checker
