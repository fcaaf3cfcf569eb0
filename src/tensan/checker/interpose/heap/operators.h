// The C++ library's operator new calls malloc, where we see it. An allocator such as jemalloc has
// its own, which does not.
#pragma once

#include "tensan/checker/core/elf.h"

namespace tensan::checker {

// In such a process, routes the module's calls of new and delete through the record of blocks.
void follow_allocator_operators(const Module& module);

// Whether this is such a process.
bool follows_allocator_operators();

}  // namespace tensan::checker
