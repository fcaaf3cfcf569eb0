// What is known of the memory at an address: from ASan if the program has it, or else from the
// record of heap blocks, the modules' symbols and the stack's frames.
#pragma once

#include "tensan/contracts/inspection.h"
#include "tensan/diag/report.h"

namespace tensan::checker {

// A scalar is looked for only on the heap: most are on the stack, and finding their frames is slow.
contracts::Room measure_room(const void* address, int64_t wanted_bytes, bool is_array = true);

// Adds what the memory is, and where it was allocated and freed.
void describe_memory(const void* address, internal::Finding& finding);

}  // namespace tensan::checker
