// The symbolizer for a healthy process: it allocates, and needs a large stack.
#pragma once

#include <cstdint>
#include <span>
#include <vector>
#include "tensan/findings/finding.h"

namespace tensan::internal {

// The frames at each instruction, innermost first.
std::vector<std::vector<Frame>> read_debug_info(std::span<const uintptr_t> instructions);

}  // namespace tensan::internal
