#include "tensan/checker/core/guarded_heap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "tests/support/failing_calls.h"
#include "tests/support/seeds.h"

namespace tensan::checker {
namespace {

constexpr size_t kMiB = 1 << 20;
const size_t kPage = internal::page_bytes();

bool can_read(uintptr_t address) { return internal::is_readable(address & ~uintptr_t{7}); }

class Guarding : public testing::TestWithParam<bool> {
 protected:
  Guarding() { heap->reserve(1024 * kMiB, method); }

  Block record_near(uintptr_t address) const {
    return heap->nearest(address).value_or(GuardedHeap::Record{}).block;
  }

  Block make(size_t size_bytes) const { return record_near(heap->allocate(size_bytes, 16, {})); }
  bool uses_markers() const { return method == GuardedHeap::Method::kMarkers; }

  // Leaves no slot for another block of this size.
  std::vector<Block> fill(size_t size_bytes) const {
    std::vector<Block> blocks;
    while (const uintptr_t start = heap->allocate(size_bytes, 16, {}))
      blocks.push_back(record_near(start));
    return blocks;
  }

  const GuardedHeap::Method method =
      GetParam() ? GuardedHeap::best_method() : GuardedHeap::Method::kProtection;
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
    const uintptr_t first_page = start / kPage * kPage;
    EXPECT_TRUE(heap->is_open(first_page) && heap->is_open(guard - 1));
    EXPECT_FALSE(heap->is_open(first_page - 1) || heap->is_open(guard));
    EXPECT_FALSE(can_read(guard) || can_read(start - internal::page_bytes()));
    const std::span bytes(pointer_to<char>(start), size);
    EXPECT_TRUE(bytes.front() == 0 && bytes.back() == 0);
    std::ranges::fill(bytes, 1);
    EXPECT_TRUE(heap->canary_after(block).is_intact());
    EXPECT_EQ(heap->canary_after(block).size_bytes(), guard - block.end());
    EXPECT_TRUE(GuardedHeap::canary_before(block).is_intact());
    EXPECT_EQ(GuardedHeap::canary_before(block).size_bytes(), start - first_page);
    EXPECT_EQ(heap->overhead_bytes(), guard - first_page - size);

    EXPECT_TRUE(heap->free(block, {3, 4}));
    EXPECT_FALSE(heap->free(block, {5, 6}));
    EXPECT_FALSE(can_read(start) || can_read(block.end() - 1));
    EXPECT_FALSE(heap->is_open(start));
    EXPECT_TRUE(record_near(start).is_freed);
    EXPECT_EQ(heap->nearest(start).value_or(GuardedHeap::Record{}).freed_at, (Origin{3, 4}));
    EXPECT_EQ(heap->overhead_bytes() + heap->protected_blocks(), 0);
  });
}

TEST_P(Guarding, AnAddressBelongsToTheNearestBlock) {
  const std::array blocks = {make(64), make(4096), make(16)};
  for (size_t i = 1; i < blocks.size(); ++i) {
    const uintptr_t middle = (blocks[i - 1].end() + blocks[i].start) / 2;
    EXPECT_EQ(record_near(middle - 1), blocks[i - 1]);
    EXPECT_EQ(record_near(middle + 1), blocks[i]);
  }
  EXPECT_EQ(record_near(blocks[2].end() + (4 * kPage)), blocks[2]);
  EXPECT_FALSE(heap->nearest(blocks[2].end() + kMiB));
  EXPECT_FALSE(heap->is_open(blocks[2].end() + kMiB));
  EXPECT_FALSE(heap->nearest(address_of(&blocks)));
  EXPECT_FALSE(heap->is_open(address_of(&blocks)));
}

TEST_P(Guarding, AnEmptyBlockHasNoPages) {
  const Block first = make(0);
  EXPECT_NE(first.start, 0);
  EXPECT_NE(make(0).start, first.start);
  EXPECT_FALSE(can_read(first.start) || can_read(first.start - 1));
  EXPECT_TRUE(heap->free(first, {}));
}

TEST_P(Guarding, RefusesWhatNoSlotCanHold) {
  // Each zone has 32 MiB, and a block gets half of a slot.
  EXPECT_EQ(heap->allocate(16 * kMiB, 1, {}), 0);
  EXPECT_NE(heap->allocate((16 * kMiB) - 1, 1, {}), 0);
  for (const size_t huge : {SIZE_MAX, (SIZE_MAX / 2) + 1})
    EXPECT_EQ(heap->allocate(huge, 1, {}), 0);
  EXPECT_EQ(heap->allocate(1, (SIZE_MAX / 2) + 1, {}), 0);
}

TEST_P(Guarding, WhenFullItReusesFreedBlocksOldestFirst) {
  const std::vector<Block> blocks = fill(kMiB);
  ASSERT_EQ(blocks.size(), 8);
  for (const std::vector<size_t>& order : {std::vector<size_t>{1, 0}, {7}, {2, 5, 3, 7}}) {
    for (const size_t i : order) {
      *pointer_to<char>(blocks[i].start) = 1;
      heap->free(blocks[i], {});
    }
    size_t live = 0;
    heap->for_each([&](const Block& /*block*/) { ++live; });
    EXPECT_EQ(live, blocks.size() - order.size());
    const std::vector<Block> again = fill(kMiB);
    ASSERT_EQ(again.size(), order.size());
    for (size_t i = 0; i < order.size(); ++i) {
      EXPECT_EQ(again[i], blocks[order[i]]);
      EXPECT_EQ(*pointer_to<char>(again[i].start), 0);
    }
  }
}

TEST_P(Guarding, OnlyBlocksThatSplitAMappingAreCounted) {
  make((2 * kMiB) - 16);
  EXPECT_EQ(heap->protected_blocks(), uses_markers() ? 0 : 1);
  make(2 * kMiB);
  EXPECT_EQ(heap->protected_blocks(), uses_markers() ? 1 : 2);
}

TEST_P(Guarding, AnOpenedGuardPageStillShowsAWrite) {
  for (const size_t offset : {size_t{0}, kPage - 1}) {
    const Block block = make(60);
    const uintptr_t guard = block.start + 64;
    ASSERT_TRUE(heap->open_page_at(guard + offset));
    EXPECT_TRUE(heap->canary_after(block).is_intact());
    pointer_to<char>(guard)[offset] = 0;
    ASSERT_TRUE(heap->open_page_at(guard));
    const auto damage = heap->canary_after(block).damage();
    EXPECT_EQ(damage.value_or(Canary::Damage{}).first, 4 + offset);
  }
}

TEST_P(Guarding, OpeningAPageKeepsTheEvidenceOfAnEarlierWrite) {
  const Block block = make(60);
  *pointer_to<char>(block.end()) = 0;
  ASSERT_TRUE(heap->open_page_at(block.start + 64));
  EXPECT_FALSE(heap->canary_after(block).is_intact());
  EXPECT_EQ(heap->canary_after(block).size_bytes(), 4);
}

TEST_P(Guarding, AnyOtherPageIsOpenedAsZeros) {
  const Block live = make(64);
  const Block freed = make(64);
  heap->free(freed, {});
  for (const uintptr_t address :
       {live.start - kPage, live.end() + kPage, freed.start, freed.end(), live.end() + kMiB}) {
    ASSERT_TRUE(heap->open_page_at(address));
    EXPECT_EQ(*pointer_to<char>(address), 0);
  }
  ASSERT_TRUE(heap->open_page_at(live.end(), /*is_watched=*/false));
  EXPECT_EQ(heap->canary_after(live).size_bytes(), 0);
}

TEST_P(Guarding, OpenedPagesCanBeClosedAgain) {
  const std::array blocks = {make(64), make(64), make(64), make(64), make(64)};
  heap->free(blocks[4], {});
  const auto around = [](const Block& block) {
    return std::array{block.start - kPage, block.end(), block.end() + kPage};
  };
  for (const size_t i : {0U, 2U}) {
    for (const uintptr_t address : around(blocks[i])) ASSERT_TRUE(heap->open_page_at(address));
  }
  ASSERT_TRUE(heap->open_page_at(blocks[4].start));
  for (const Block& block : blocks) *pointer_to<char>(block.start) = 7;

  heap->close_stray_pages();
  for (const Block& block : blocks) {
    EXPECT_TRUE(std::ranges::none_of(around(block), can_read));
    EXPECT_EQ(heap->canary_after(block).size_bytes(), 0);
    EXPECT_EQ(*pointer_to<char>(block.start), 7);
  }
  const test::FailingCalls closing(uses_markers() ? "madvise" : "mmap", {.error = ENOMEM});
  heap->close_stray_pages();
  EXPECT_FALSE(closing.has_struck());
}

TEST_P(Guarding, AReusedSlotKeepsNothingOfItsLastBlock) {
  const Block old = fill(kMiB).front();
  ASSERT_TRUE(heap->open_page_at(old.end()));
  heap->free(old, {});
  ASSERT_EQ(make(kMiB), old);
  EXPECT_FALSE(can_read(old.end()));
  EXPECT_EQ(heap->canary_after(old).size_bytes(), 0);

  mprotect(pointer_to(old.start), old.size_bytes, PROT_NONE);
  heap->free(old, {});
  ASSERT_EQ(make(kMiB), old);
  EXPECT_TRUE(can_read(old.start) && can_read(old.end() - 1));
}

TEST_P(Guarding, ABlockInLockedMemoryIsClosedAndCanBeReused) {
  const Block block = fill(kMiB).front();
  for (const int refusals : {1, 2}) {
    *pointer_to<char>(block.start) = 1;
    {
      const test::FailingCalls locked("madvise", {.error = EINVAL}, /*spared=*/0, refusals);
      heap->free(block, {});
    }
    ASSERT_FALSE(can_read(block.start));
    ASSERT_EQ(make(kMiB), block);
    ASSERT_TRUE(can_read(block.start));
    EXPECT_EQ(*pointer_to<char>(block.start), 0);
  }
}

TEST_P(Guarding, AFailedSystemCallCostsNoSlot) {
  for (const char* call : {"mmap", "mprotect", "madvise"}) {
    for (int64_t spared = 0; spared < 3; ++spared) {
      const auto fresh = std::make_unique<GuardedHeap>();
      fresh->reserve(160 * kMiB, method);
      size_t count = 0;
      {
        const test::FailingCalls failing(call, {.error = ENOMEM}, spared, /*times=*/1);
        const uintptr_t start = fresh->allocate(kMiB, 16, {});
        EXPECT_EQ(start == 0, failing.has_struck()) << call << spared;
        count += start != 0 ? 1 : 0;
      }
      for (uintptr_t start = 0; (start = fresh->allocate(kMiB, 16, {})) != 0; ++count)
        EXPECT_TRUE(can_read(start) && !can_read(start + kMiB));
      EXPECT_EQ(count, 2) << call << spared;
    }
  }
}

TEST_P(Guarding, APageThatCannotBeOpenedSaysSo) {
  const Block block = make(64);
  for (const char* call : {"mprotect", uses_markers() ? "madvise" : "mprotect"}) {
    const test::FailingCalls failing(call, {.error = ENOMEM});
    EXPECT_FALSE(heap->open_page_at(block.end()));
  }
}

TEST_P(Guarding, ThreadsGetDifferentBlocks) {
  std::array<std::vector<uintptr_t>, 4> starts;
  test::on_threads(starts.size(), [&](size_t thread) {
    for (int i = 0; i < 200; ++i) {
      heap->free(make(100), {});
      starts[thread].push_back(heap->allocate(100, 16, {}));
    }
  });
  std::set<uintptr_t> all;
  for (const auto& each : starts) all.insert(each.begin(), each.end());
  EXPECT_EQ(all.size(), 800);
}

INSTANTIATE_TEST_SUITE_P(WithMarkersOrNot, Guarding, testing::Bool());

std::unique_ptr<GuardedHeap> protected_heap(size_t most_bytes) {
  auto heap = std::make_unique<GuardedHeap>();
  heap->reserve(most_bytes, GuardedHeap::Method::kProtection);
  return heap;
}

TEST(GuardedHeap, AFreedBlockWaitsForAGibibyteOfSlotsOrForEight) {
  const auto heap = protected_heap(20 * 4096 * kMiB);
  for (const auto& [size_bytes, delay] : {std::pair(kMiB, 256), {64 * kMiB, 8}}) {
    std::set<uintptr_t> starts;
    for (int i = 0; i < 2 * delay; ++i) {
      const uintptr_t start = heap->allocate(size_bytes, 16, {});
      ASSERT_NE(start, 0);
      starts.insert(start);
      heap->free({start, size_bytes, {}}, {});
    }
    EXPECT_EQ(starts.size(), delay + 1);
  }
}

TEST(GuardedHeap, LeavesMostOfTheKernelsMappingsToTheProgram) {
  const auto heap = protected_heap(20 * 4096 * kMiB);
  size_t count = 0;
  while (heap->allocate(0, 16, {}) != 0) ++count;
  EXPECT_EQ(count, GuardedHeap::kMostProtectedBlocks);
}

TEST(GuardedHeap, SettlesForLessAddressSpaceDownToALimit) {
  for (const auto& [refusals, blocks] : {std::pair(1, 4), {2, 2}, {3, 1}, {4, 0}}) {
    const test::FailingCalls failing("mmap", {.error = ENOMEM}, /*spared=*/0, refusals);
    const auto heap = protected_heap(1024 * kMiB);
    int count = 0;
    while (heap->allocate(kMiB, 16, {}) != 0) ++count;
    EXPECT_EQ(count, blocks);
    EXPECT_EQ(heap->allocate(1, 1, {}) != 0, blocks != 0);
  }
}

TEST(GuardedHeap, UsesMarkersOnlyIfTheyWork) {
  constexpr int kInstallMarkers = 102;
  void* const page = internal::map_zeros(kPage);
  const bool work = madvise(page, kPage, kInstallMarkers) == 0 && !can_read(address_of(page));
  internal::unmap(page, kPage);
  EXPECT_EQ(GuardedHeap::best_method() == GuardedHeap::Method::kMarkers, work);
  for (const char* call : {"mmap", "madvise"}) {
    const test::FailingCalls failing(call, {.error = EINVAL});
    EXPECT_EQ(GuardedHeap::best_method(), GuardedHeap::Method::kProtection);
  }
  const test::FailingCalls unmapping("munmap", {});
  GuardedHeap::best_method();
  EXPECT_TRUE(unmapping.has_struck());
}

}  // namespace
}  // namespace tensan::checker
