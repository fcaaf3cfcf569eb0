// Each thread's freed blocks, joined to the record of blocks and to the real allocator.
#pragma once

#include "tensan/checker/core/recycler.h"
#include "tensan/checker/interpose/runtime/per_thread.h"

namespace tensan::checker {

// A thread has one only once it has freed a block that suits it.
using Recyclers = PerThread<Recycler, Part::kRecycler>;

// For a block that has left a Recycler with its poison changed.
void report_written(Recycler::Freed block);

// Really frees a block that has left a Recycler.
void release_recycled(Recycler::Freed block);

// Puts a block that the program has just freed in quarantine, and really frees older ones.
void quarantine(Block block, StackId freed_at);

// Frees the blocks in this thread's quarantine and recycler. Returns whether there were any.
bool empty_quarantine();

// Reports writes to the blocks that this thread holds back. Returns whether any is an error. It
// does not end the process.
bool report_writes_after_free();

// Where the block was freed, or 0 if it has left quarantine.
StackId where_freed(uintptr_t start);

}  // namespace tensan::checker
