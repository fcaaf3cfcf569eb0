#include "tensan/checker/core/guard_budget.h"

#include <gtest/gtest.h>

#include <array>

#include "tensan/checker/core/guarded_heap.h"

namespace tensan::checker {
namespace {

TEST(GuardBudget, EachEighthOfEitherLimitLeavesAStackFewerBlocks) {
  constexpr size_t kLimit = GuardedHeap::kMostProtectedBlocks;
  constexpr uint32_t kAny = UINT32_MAX;
  constexpr std::array<uint32_t, 9> kObjects = {kAny, kAny, 64, 8, 2, 1, 1, 0, 0};
  constexpr std::array<uint32_t, 9> kArrays = {kAny, kAny, kAny, kAny, 4096, 256, 16, 4, 0};
  for (size_t used = 0; used <= kLimit && !HasFailure(); ++used) {
    const size_t eighth = used / (kLimit / 8);
    for (const GuardBudget budget :
         {GuardBudget{kLimit, used, used / 2}, {kLimit, used / 2, used}}) {
      EXPECT_EQ(budget.most_blocks(255, 16), kObjects[eighth]) << used;
      EXPECT_EQ(budget.most_blocks(256, 16), kArrays[eighth]) << used;
      EXPECT_EQ(budget.most_blocks(1, 32), kArrays[eighth]) << used;
    }
  }
}

TEST(GuardBudget, OfNothingGuardsNothing) {
  EXPECT_EQ((GuardBudget{0, 0, 0}).most_blocks(256, 16), 0);
}

}  // namespace
}  // namespace tensan::checker
