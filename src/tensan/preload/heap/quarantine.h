// Keeps each thread's latest freed blocks from being used again. While a block is here nothing else
// can have its address, so an array inside it is certainly a freed one.
#pragma once

#include "tensan/preload/heap/block_map.h"

namespace tensan::preload {

// Takes a live block, and frees older ones.
void quarantine(Block block, StackId freed_at);

// Frees this thread's. Returns whether there were any.
bool empty_quarantine();

// 0 if the block has left.
StackId where_freed(uintptr_t start);

}  // namespace tensan::preload
