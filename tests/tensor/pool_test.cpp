#include "tensan/tensor/pool.h"

#include <malloc.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "tensan/base/build.h"
#include "tensan/base/sanitizers/asan.h"
#include "tensan/base/sanitizers/tsan.h"
#include "tensan/tensor/probe.h"
#include "tests/support/errors.h"
#include "tests/support/failing_calls.h"
#include "tests/support/in_turn.h"
#include "tests/support/pages.h"
#include "tests/tensor/fake_system.h"

namespace tensan::internal {
namespace {

using test::FakeSystem;
using test::heap_bytes;

constexpr size_t kMebibyte = size_t{1} << 20;

// The pool gives up its cache when the heap refuses it a block.
void empty_the_pool() {
  FakeSystem system;
  system.failing_aligned_allocs = 2;
  EXPECT_ERROR(pool_allocate(size_t{1} << 30), "out of memory");
  ASSERT_EQ(pool_cached_bytes(), 0U);
}

void use_block(size_t size) { const PoolBlock block(size); }

TEST(Pool, ReusesBlocksOfASimilarSize) {
  const std::byte* first = PoolBlock(1000).data();
  EXPECT_EQ(PoolBlock(990).data(), first);
}

TEST(Pool, HandsOutExactlyWhatWasAskedFor) {
  for (size_t size = 0; size < 5000; size += size < 600 ? 1 : 37) {
    const std::byte* data = nullptr;
    {
      const PoolBlock block(size);
      data = block.data();
      std::memset(block.data(), 1, size);
      ASSERT_EQ(reinterpret_cast<uintptr_t>(data) % kAlignmentBytes, 0U);
      ASSERT_EQ(accessible_bytes(data, size + 1), kAsan ? size : size + 1);
    }
    ASSERT_EQ(accessible_bytes(data, 1), kAsan ? 0U : 1U) << "after release";
  }
}

// ASan cannot catch a block that is too small, because the pool would unpoison the red zone too.
TEST(Pool, AReusedBlockHoldsEverySizeOfItsClassAndAByteMore) {
  for (size_t size = 0; size < 5000; ++size) {
    const PoolBlock block(size);
    ASSERT_GT(malloc_usable_size(block.data()), size);
  }
}

TEST(Pool, WastesAtMostAFifthOfABlockAndPoisonsIt) {
  empty_the_pool();
  for (size_t size = 256; size < 100'000;) {
    const size_t before = pool_cached_bytes();
    std::byte* block = pool_allocate(size);
    const size_t usable = malloc_usable_size(block);
    EXPECT_TRUE(test::is_poisoned_if_asan({block + size, block + usable})) << size;
    pool_release(block, size);

    const size_t capacity = pool_cached_bytes() - before;
    ASSERT_GT(capacity, size);
    ASSERT_LE(capacity, usable);
    ASSERT_LE(capacity - size, capacity / 5);
    const PoolBlock largest(capacity - 1);
    ASSERT_EQ(largest.data(), block);
    ASSERT_EQ(pool_cached_bytes(), before);
    size = capacity;
  }
}

TEST(Pool, KeepsUpTo256MiBAndThenStartsAfresh) {
  empty_the_pool();
  const size_t heap_before = heap_bytes();
  const auto expect_kept = [&](size_t mebibytes) {
    EXPECT_EQ(pool_cached_bytes(), mebibytes * kMebibyte);
    EXPECT_LT(heap_bytes(), heap_before + ((mebibytes + 4) * kMebibyte));
  };
  use_block((32 * kMebibyte) - 1);
  use_block((224 * kMebibyte) - 1);
  expect_kept(256);
  use_block((16 * kMebibyte) - 1);
  expect_kept(16);
  use_block((32 * kMebibyte) - 1);
  expect_kept(48);
  use_block(256 * kMebibyte);
  expect_kept(48);
  use_block((256 * kMebibyte) - 1);
  expect_kept(256);
}

TEST(Pool, GivesUpItsCacheBeforeItFails) {
  empty_the_pool();
  use_block(1000);
  FakeSystem system;
  system.failing_aligned_allocs = 1;
  const PoolBlock block(4095);
  EXPECT_GE(malloc_usable_size(block.data()), 4096U);
  EXPECT_EQ(pool_cached_bytes(), 0U);
  system.failing_aligned_allocs = 2;
  EXPECT_ERROR(pool_allocate(4095), "out of memory: cannot allocate 4096 bytes");
}

TEST(Pool, FreesABlockThatItHasNoMemoryToKeep) {
  constexpr size_t kSize = 11 * kMebibyte;  // No other test has made room for one of this size.
  empty_the_pool();
  const size_t heap_before = heap_bytes();
  std::byte* block = pool_allocate(kSize);
  {
    FakeSystem system;
    system.operator_new_fails = true;
    pool_release(block, kSize);
  }
  EXPECT_EQ(pool_cached_bytes(), 0U);
  EXPECT_LT(heap_bytes(), heap_before + kSize);
}

TEST(Pool, AsksForTheHugePagesInsideALargeBlock) {
  constexpr size_t kHugePage = 2 * kMebibyte;
  empty_the_pool();
  FakeSystem system;
  use_block((3 * kMebibyte) - 1);
  EXPECT_TRUE(system.huge_pages.empty());
  for (const size_t size : {4 * kMebibyte, 5 * kMebibyte, 7 * kMebibyte, 20 * kMebibyte}) {
    system.huge_pages.clear();
    const PoolBlock block(size - 1);
    ASSERT_EQ(system.huge_pages.size(), 1U);
    const uintptr_t start = address_of(system.huge_pages[0].data());
    const uintptr_t end = start + system.huge_pages[0].size();
    EXPECT_EQ(start, ((address_of(block.data()) / kHugePage) + 1) * kHugePage);
    EXPECT_EQ(end, (address_of(block.data()) + size) / kHugePage * kHugePage);
  }
}

TEST(Pool, RefusesMoreThanTheMachineHas) {
  EXPECT_ERROR(pool_allocate(size_t{1} << 60), "out of memory: 1152921504606846976 bytes");
  FakeSystem system;
  EXPECT_NO_THROW(check_allocatable(size_t{1} << 60)) << "the machine's size is not known";
  system.machine.emplace();
  system.machine->totalram = 7'000'000;
  system.machine->totalswap = 2'000'000;
  system.machine->mem_unit = 1000;
  EXPECT_NO_THROW(check_allocatable(9'000'000'000));
  EXPECT_ERROR(check_allocatable(9'000'000'001),
               "out of memory: 9000000001 bytes are needed, and this machine has 9000000000");
}

TEST(Pool, LetsAProbeCountFillAndRefuseItsBlocks) {
  Probe probe;
  probe.fill = std::byte{0x42};
  probe.first_refused = probe.last_refused = 2;
  const ProbeScope scope(&probe);
  {
    const PoolBlock block(777);
    EXPECT_EQ(std::count(block.data(), block.data() + 777, *probe.fill), 777);
    EXPECT_ERROR(pool_allocate(50), "out of memory: cannot allocate 50 bytes");
    EXPECT_EQ(probe.live_blocks, 1);
  }
  EXPECT_EQ(probe.live_blocks, 0);
  EXPECT_EQ(probe.allocations, 2);
}

TEST(Pool, IsSharedByThreads) {
  std::byte* block = pool_allocate(1000);
  empty_the_pool();
  test::in_turn({[&] { pool_release(block, 1000); }, [] { EXPECT_EQ(pool_cached_bytes(), 1024U); },
                 [&] { EXPECT_EQ(PoolBlock(1000).data(), block); }, empty_the_pool,
                 [] { EXPECT_EQ(pool_cached_bytes(), 0U); }});
}

TEST(Pool, IsBypassedOnlyWhileTsanAuditsTasks) {
  empty_the_pool();
  use_block(1000);
  const TsanAudit audit;
  use_block(2000);
  const PoolBlock block(1000);
  EXPECT_EQ(pool_cached_bytes(), kTsan ? 1024U : 2048U);
}

TEST(PoolPages, HaveRoomToReadAheadAndLeaveNothingBehind) {
  const size_t page = page_bytes();
  for (const size_t size : {size_t{0}, size_t{1}, page - 65, page - 64, page - 1, page, 3 * page}) {
    SCOPED_TRACE(size);
    const std::span<std::byte> pages = allocate_pages(size);
    EXPECT_EQ(pages.size() % page, 0U);
    ASSERT_GT(pages.size(), size + kAlignmentBytes);
    EXPECT_LE(pages.size(), size + kAlignmentBytes + page);
    EXPECT_EQ(test::page_access(&pages.back()), 'w');
    EXPECT_TRUE(test::is_unpoisoned(pages.first(size)));
    EXPECT_TRUE(test::is_poisoned_if_asan(pages.subspan(size)));
    release_pages(pages);
    EXPECT_EQ(test::page_access(&pages.back()), ' ');
    EXPECT_TRUE(test::is_unpoisoned(pages)) << "the next mapping here would be poisoned";
  }
}

TEST(PoolPages, ThrowIfThereIsNoMemory) {
  EXPECT_ERROR(allocate_pages(size_t{1} << 60), "1152921504606846976 bytes are needed");
  const test::FailingCalls failing("mmap", {ENOMEM});
  EXPECT_ERROR(allocate_pages(1), "cannot map " + std::to_string(page_bytes()) + " bytes");
}

}  // namespace
}  // namespace tensan::internal
