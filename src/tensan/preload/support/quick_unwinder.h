// An unwinder that is cheap enough for every malloc, and that takes no lock. It caches what libgcc
// reads from the unwind tables, and stops at a frame that has none, or whose rule is unusual.
#pragma once

#include <cstddef>
#include <span>

#include "tensan/preload/support/interpose.h"

namespace tensan::preload {

// Stores return addresses, starting with the frame's own. Returns how many.
size_t unwind_quickly(const Frame* frame, std::span<void*> addresses);

// Call it when code has been unloaded.
void forget_unwind_rules();

}  // namespace tensan::preload
