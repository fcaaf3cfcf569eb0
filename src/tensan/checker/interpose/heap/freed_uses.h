// Reports the uses of freed blocks that their Poison shows. Nothing here uses the heap.
#pragma once

#include <ucontext.h>

#include <cstdint>

#include "tensan/checker/core/stack_store.h"

namespace tensan::checker {

// For a freed block whose poison has changed, and which still has its record. It mends the poison,
// and returns whether the error counts.
bool report_write_after_free(uintptr_t start, StackId freed_at);

// For a fault's handler. It does nothing unless the address came from a freed block's poison.
void report_if_through_poison(uintptr_t address, const ucontext_t& context);

}  // namespace tensan::checker
