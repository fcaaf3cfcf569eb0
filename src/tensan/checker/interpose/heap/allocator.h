// Records the program's heap blocks, as malloc and its relatives give them out.
#pragma once

#include "tensan/checker/core/block_map.h"
#include "tensan/checker/core/elf.h"
#include "tensan/checker/interpose/runtime/interpose.h"

namespace tensan::checker {

inline constinit BlockMap heap_blocks;

// Until this is called, when a BLAS library is loaded, blocks get only their innermost frames
// and no quarantine. That keeps the many processes without BLAS, such as compilers, near
// their normal speed.
void track_heap_fully();

// Under a sanitizer, records blocks through its malloc hooks. Not under ASan, which we ask
// for bounds directly.
void follow_sanitizer_heap();

// As malloc, or with an alignment that is not 0 as memalign, for a call from `site`.
void* allocate_block(const CallSite& site, size_t size_bytes, size_t alignment);

// Returns false, and does nothing, if the block has no record.
bool free_if_recorded(const CallSite& site, void* block);

// Whether our malloc records blocks.
bool records_blocks();

// The library that our malloc and free call.
Module allocator_module();
bool uses_glibc_heap();

inline bool is_c_library(const Module& module) {
  return module.find("gnu_get_libc_version") != nullptr;
}

// False for an allocator without a malloc_usable_size of its own. glibc's would misread its blocks.
bool knows_usable_sizes();

}  // namespace tensan::checker
