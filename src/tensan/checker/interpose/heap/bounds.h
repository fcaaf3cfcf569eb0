// What is known of the memory at an address: from ASan if the program has it, or else from the
// record of heap blocks.
#pragma once

#include "tensan/contracts/inspection.h"
#include "tensan/diag/report.h"

namespace tensan::checker {

contracts::Room measure_room(const void* address, int64_t wanted_bytes);

// Adds what the memory is, and where it was allocated and freed.
void describe_memory(const void* address, internal::Finding& finding);

}  // namespace tensan::checker
