// Each thread's Quarantine, joined to the record of blocks and to the real allocator.
#pragma once

#include "tensan/checker/core/block_map.h"

namespace tensan::checker {

// Takes a live block, and frees older ones.
void quarantine(Block block, StackId freed_at);

// Frees this thread's. Returns whether there were any.
bool empty_quarantine();

// 0 if the block has left.
StackId where_freed(uintptr_t start);

}  // namespace tensan::checker
