#include "tensan/checker/core/guarded_heap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "tests/support/seeds.h"

namespace tensan::checker {
namespace {

class Guarding : public testing::TestWithParam<bool> {
 protected:
  Guarding() {
    heap->reserve(size_t{1} << 30,
                  GetParam() ? GuardedHeap::best_method() : GuardedHeap::Method::kProtection);
  }

  Block record_near(uintptr_t address) const {
    return heap->nearest(address).value_or(GuardedHeap::Record{}).block;
  }

  static bool can_read(uintptr_t address) { return internal::is_readable(address & ~uintptr_t{7}); }

  const std::unique_ptr<GuardedHeap> heap = std::make_unique<GuardedHeap>();
};

TEST_P(Guarding, ABlockEndsAsNearToAClosedPageAsItsAlignmentAllows) {
  test::for_each_seed(200, [&](test::Random& random) {
    const size_t size = 1 + random.below(size_t{1} << random.below(22));
    const size_t alignment = size_t{1} << random.below(12);
    const uintptr_t start = heap->allocate(size, alignment, {1, 2});
    ASSERT_NE(start, 0);
    const uintptr_t guard = (start + size + alignment - 1) / alignment * alignment;
    const Block block = record_near(guard);
    ASSERT_EQ(block, (Block{start, size, {1, 2}, /*is_freed=*/false, /*has_canary=*/true}));
    EXPECT_EQ(start % alignment, 0);
    EXPECT_TRUE(heap->is_open(start) && !heap->is_open(guard));
    EXPECT_FALSE(can_read(guard) || can_read(start - internal::page_bytes()));
    const std::span bytes(pointer_to<char>(start), size);
    EXPECT_TRUE(bytes.front() == 0 && bytes.back() == 0);
    std::ranges::fill(bytes, 1);
    EXPECT_TRUE(heap->canary_after(block).is_intact());
    EXPECT_EQ(heap->canary_after(block).size_bytes(), guard - block.end());

    EXPECT_TRUE(heap->free(block, {3, 4}));
    EXPECT_FALSE(heap->free(block, {5, 6}));
    EXPECT_FALSE(can_read(start) || can_read(block.end() - 1));
    EXPECT_TRUE(record_near(start).is_freed);
    EXPECT_EQ(heap->nearest(start).value_or(GuardedHeap::Record{}).freed_at, (Origin{3, 4}));
    EXPECT_EQ(heap->overhead_bytes() + heap->protected_blocks(), 0);
  });
}

TEST_P(Guarding, WhenFullItReusesTheOldestFreedBlock) {
  constexpr size_t kSize = 1 << 20;
  std::vector<uintptr_t> starts;
  while (const uintptr_t start = heap->allocate(kSize, 16, {})) starts.push_back(start);
  ASSERT_GT(starts.size(), 2);
  size_t live = 0;
  heap->for_each([&](const Block& /*block*/) { ++live; });
  EXPECT_EQ(live, starts.size());
  *pointer_to<char>(starts[1]) = 1;
  heap->free(record_near(starts[1]), {});
  heap->free(record_near(starts[0]), {});
  EXPECT_EQ(heap->allocate(kSize, 16, {}), starts[1]);
  EXPECT_EQ(*pointer_to<char>(starts[1]), 0);
}

TEST_P(Guarding, AnOpenedGuardPageStillShowsAWrite) {
  const Block block = record_near(heap->allocate(64, 16, {}));
  ASSERT_TRUE(heap->open_page_at(block.end()));
  EXPECT_TRUE(heap->canary_after(block).is_intact());
  pointer_to<char>(block.end())[100] = 0;
  EXPECT_FALSE(heap->canary_after(block).is_intact());
}

TEST_P(Guarding, OpenedPagesCanBeClosedAgain) {
  const Block block = record_near(heap->allocate(64, 16, {}));
  *pointer_to<char>(block.start) = 7;
  ASSERT_TRUE(heap->open_page_at(block.end()));
  heap->close_stray_pages();
  EXPECT_FALSE(can_read(block.end()));
  EXPECT_TRUE(heap->canary_after(block).is_intact());
  EXPECT_EQ(*pointer_to<char>(block.start), 7);
}

TEST_P(Guarding, ThreadsGetDifferentBlocks) {
  std::array<std::vector<uintptr_t>, 4> starts;
  test::on_threads(starts.size(), [&](size_t thread) {
    for (int i = 0; i < 200; ++i) starts[thread].push_back(heap->allocate(100, 16, {}));
  });
  std::set<uintptr_t> all;
  for (const auto& each : starts) all.insert(each.begin(), each.end());
  EXPECT_EQ(all.size(), 800);
}

INSTANTIATE_TEST_SUITE_P(WithMarkersOrNot, Guarding, testing::Bool());

}  // namespace
}  // namespace tensan::checker
