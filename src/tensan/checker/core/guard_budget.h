// Shares out the guard pages.
//
// Importing a large framework makes more small blocks than any budget holds, and they are never
// freed. So as the budget fills, a stack may keep fewer and fewer live blocks, and the rest is left
// for stacks that the program has yet to reach. Arrays are favoured over small objects.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tensan::checker {

struct GuardBudget {
  // How many live guarded blocks a stack may have, once it has this one.
  uint32_t most_blocks(size_t size_bytes, size_t alignment) const;

  size_t budget_bytes;
  size_t used_bytes;
  size_t protected_blocks;  // As GuardedHeap counts them. They have a limit of their own.
};

}  // namespace tensan::checker
