#include "tensan/checker/core/guard_budget.h"

#include <algorithm>
#include <array>

#include "tensan/checker/core/guarded_heap.h"

namespace tensan::checker {

uint32_t GuardBudget::most_blocks(size_t size_bytes, size_t alignment) const {
  constexpr size_t kLeastArrayBytes = 256;
  constexpr std::array<uint32_t, 8> kMostObjects = {UINT32_MAX, UINT32_MAX, 64, 8, 2, 1, 1, 0};
  constexpr std::array<uint32_t, 8> kMostArrays = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX,
                                                   4096,       256,        16,         4};
  if (used_bytes >= budget_bytes || protected_blocks >= GuardedHeap::kMostProtectedBlocks) return 0;
  const bool is_array = size_bytes >= kLeastArrayBytes || alignment > alignof(std::max_align_t);
  const auto& limits = is_array ? kMostArrays : kMostObjects;
  return limits[std::max(used_bytes * limits.size() / budget_bytes,
                         protected_blocks * limits.size() / GuardedHeap::kMostProtectedBlocks)];
}

}  // namespace tensan::checker
