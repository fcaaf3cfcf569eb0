// A record goes stale when code reaches the allocator without passing through this library: a
// plugin that was loaded with RTLD_DEEPBIND, a function from dlsym, or an allocator's own
// interface, such as jemalloc's rallocx. A record that may be stale proves nothing by itself.
#pragma once

#include <cstdint>

#include "tensan/checker/core/block_map.h"
#include "tensan/checker/core/elf.h"

namespace tensan::checker {

// Call it for each new module. See alters_blocks.
void stop_altering_if_bypassed(const Module& user);

// For a block with a canary, whose usable size the allocator has given: whether it is still the
// block that was recorded.
bool is_record_current(const Block& block, size_t usable_bytes);

// Call it for every dlsym.
void note_lookup(void* handle, const char* name, const void* caller);

// Whether any code has been able to resize or free a block without our seeing it. This scans every
// module, so call it only before a report, and before a module is unloaded.
bool records_may_be_stale();

// For bytes that start in a live block's record and end beyond it: whether they certainly run
// past the block itself.
bool is_overrun_proven(const Block& block, uintptr_t start, uint64_t size_bytes);

}  // namespace tensan::checker
