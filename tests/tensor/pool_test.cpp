#include "tensan/tensor/pool.h"

#include <malloc.h>

#include <cstring>

#include "tensan/base/build.h"
#include "tensan/base/sanitizers/asan.h"
#include "tests/support/errors.h"

namespace tensan::internal {
namespace {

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

TEST(Pool, KeepsABoundedAmount) {
  for (size_t megabytes = 20; megabytes < 120; megabytes += 20) {
    const PoolBlock block(megabytes << 20);
  }
  EXPECT_GT(pool_cached_bytes(), 0U);
  EXPECT_LE(pool_cached_bytes(), size_t{256} << 20);
}

TEST(Pool, RefusesMoreThanTheMachineHas) {
  EXPECT_ERROR(pool_allocate(size_t{1} << 60), "out of memory: 1152921504606846976 bytes");
}

}  // namespace
}  // namespace tensan::internal
