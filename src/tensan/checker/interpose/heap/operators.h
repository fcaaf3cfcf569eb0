// Intercepts operator new and delete where necessary. The C++ library's operator new calls malloc,
// where we see it. But an allocator such as jemalloc has its own operators, which bypass malloc.
#pragma once

#include "tensan/checker/core/elf.h"

namespace tensan::checker {

// If the allocator has its own operators, routes the module's calls of them through our records.
void follow_allocator_operators(const Module& module);

// Whether the allocator's own operators are being intercepted.
bool follows_allocator_operators();

}  // namespace tensan::checker
