// Records and checks the program's heap blocks, as malloc and its relatives give them out.
#pragma once

#include "tensan/checker/interpose/heap/real_allocator.h"
#include "tensan/checker/interpose/runtime/interpose.h"

namespace tensan::checker {

// Starts to give blocks canaries, if the options ask for that. Later calls do nothing.
void start_heap_checks();

// Until this is called, when a BLAS library is loaded, large blocks get no quarantine. Only a BLAS
// call is checked against that.
void track_heap_fully();

// Under a sanitizer, records blocks through its malloc hooks. Not under ASan, which we ask
// for bounds directly.
void follow_sanitizer_heap();

// As malloc, or with an alignment that is not 0 as memalign, for a call from `site`.
void* allocate_block(const CallSite& site, size_t size_bytes, size_t alignment);

// Returns false, and does nothing, if the block has no record.
bool free_if_recorded(const CallSite& site, void* block);

}  // namespace tensan::checker
