// Finds and reports damage to the canaries. Nothing here uses the heap.
#pragma once

#include <cstdint>

#include "tensan/checker/core/block_map.h"
#include "tensan/checker/core/call_site.h"

namespace tensan::checker {

enum class Occasion : uint8_t { kFree, kRealloc, kExit, kCrash, kTimeout, kStep };

// For a live block with a canary, which the program is freeing or resizing at `site`. Returns false
// if the damage may reach the allocator's own data, so that it must not be given the block.
bool check_block(const Block& block, Occasion occasion, const CallSite& site);

// Checks every live block, and this thread's freed ones. Returns whether it reported an error. It
// does not end the process. After an observer's step it mends what it finds, so that the next step
// is judged by itself.
bool report_overruns(Occasion occasion, const CallSite* site = nullptr);

}  // namespace tensan::checker
