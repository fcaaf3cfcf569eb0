// Takes the stubs out of a BLAS library's calls of itself. Those are not checked, and there are
// millions of them.
#pragma once

#include <cstdint>

#include "tensan/checker/core/elf.h"

namespace tensan::checker {

// Points the library's calls of the stub straight at `target`, if that is safe and quick.
void bypass_stub(const Module& library, uint32_t stub, void* target);

// Call it when a module has been unloaded.
void forget_bypassed_library();

}  // namespace tensan::checker
