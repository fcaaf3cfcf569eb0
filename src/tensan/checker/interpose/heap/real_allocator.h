// The allocator that our malloc and free call, and what the checker may do with its blocks.
#pragma once

#include <atomic>

#include "tensan/checker/core/block_map.h"
#include "tensan/checker/core/elf.h"
#include "tensan/checker/interpose/runtime/sanitizers.h"
#include "tensan/checker/interpose/runtime/session.h"

namespace tensan::checker {

inline constexpr size_t kMallocAlignment = 16;

inline constinit BlockMap heap_blocks;

// Whether our malloc records blocks.
inline bool records_blocks() {
  return (checks.blas || checks.heap != HeapMode::kOff) && !has_sanitizer_heap();
}

Module allocator_module();
bool uses_glibc_heap();

// Stricter than uses_glibc_heap(): nothing stands between any of our functions and glibc's, so
// every block has the chunk that its size implies.
bool calls_glibc_directly();

// False for an allocator without a malloc_usable_size of its own. glibc's would misread its blocks.
bool knows_usable_sizes();

// Whether new blocks get a canary, or a guard page. Not if the program can reach the allocator in a
// way that such blocks would break, as with jemalloc's sdallocx, which is told a block's size.
inline constinit std::atomic<bool> alters_blocks{false};

// Has the closing line say that this program's heap was not fully checked.
void note_unwatched_heap();

}  // namespace tensan::checker
