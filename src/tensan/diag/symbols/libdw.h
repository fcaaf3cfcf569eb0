// The symbolizer for a healthy process: it allocates, and needs a large stack.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tensan::internal {

struct DwarfFrame {
  std::string function;
  std::string file;
  int line = 0;
};

// The frames at each instruction, innermost first.
std::vector<std::vector<DwarfFrame>> read_debug_info(std::span<const uintptr_t> instructions);

}  // namespace tensan::internal
