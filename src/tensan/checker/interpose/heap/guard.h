// --heap=guard: which blocks get guard pages, and what a fault on such a page means.
#pragma once

#include <ucontext.h>

#include <cstddef>

#include "tensan/checker/core/call_site.h"
#include "tensan/checker/core/guarded_heap.h"

namespace tensan::checker {

inline constinit GuardedHeap guarded_heap;

// Call it once faults are being handled.
void start_guarding();

// Returns a zeroed block, or null if this one is not to be guarded. Either way it is counted.
// `alignment` is 0 for malloc's own.
void* allocate_guarded(size_t size_bytes, size_t alignment, Origin origin);
void count_unguarded_block();

// The live block that starts at an address in the guarded heap. If there is none, the program is
// freeing or resizing what it does not own: that is reported, and nothing is returned.
std::optional<Block> owned_guarded_block(uintptr_t start, const CallSite& site);

void free_guarded(const Block& block, const CallSite& site);

// Reports an access to a closed page. If the process is to go on, the page is opened. Returns false
// if that fails.
bool report_guard_fault(uintptr_t address, const ucontext_t& context);

}  // namespace tensan::checker
