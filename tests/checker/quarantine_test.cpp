#include "tensan/checker/core/quarantine.h"

#include <gtest/gtest.h>

#include <deque>

#include "tests/support/seeds.h"

namespace tensan::checker {
namespace {

// One queue, as the header describes it.
struct QueueModel {
  static size_t cost(const Block& block) {
    return block.size_bytes >= Quarantine::kHugeBytes ? Quarantine::kLargeLimits.bytes / 2
                                                      : block.size_bytes;
  }

  // Returns the blocks that are evicted.
  std::vector<Block> add(const Block& block) {
    blocks.push_back(block);
    used_bytes += cost(block);
    std::vector<Block> released;
    while (blocks.size() > 1 && (blocks.size() > limits.blocks || used_bytes > limits.bytes)) {
      released.push_back(blocks.front());
      used_bytes -= cost(blocks.front());
      blocks.pop_front();
    }
    return released;
  }

  Quarantine::Limits limits;
  std::deque<Block> blocks = {};
  size_t used_bytes = 0;
};

Block numbered_block(StackId number, size_t size_bytes) {
  return {uintptr_t{number} << 32, size_bytes, {}, /*is_freed=*/true};
}

TEST(Quarantine, ReleasesTheOldestBlocksAtItsLimits) {
  test::for_each_seed(27, [](test::Random& random) {
    Quarantine quarantine;
    QueueModel small = {Quarantine::kSmallLimits};
    QueueModel large = {Quarantine::kLargeLimits};
    std::vector<Block> released;
    const auto release = [&](const Block& block) { released.push_back(block); };
    const uint64_t most_bits = 6 + random.below(22);
    for (StackId number = 1; number < 1500; ++number) {
      const size_t size = (size_t{1} << random.below(most_bits)) - random.below(2);
      const Block block = numbered_block(number, size);
      released.clear();
      quarantine.add(block, /*freed_at=*/number, release);
      ASSERT_EQ(released, (size < Quarantine::kLargeBytes ? small : large).add(block));
      ASSERT_EQ(quarantine.where_freed(block.start), number);
      for (const Block& gone : released) ASSERT_EQ(quarantine.where_freed(gone.start), 0);
    }

    std::vector<Block> visited;
    quarantine.for_each([&](const Block& block) { visited.push_back(block); });
    released.clear();
    EXPECT_TRUE(quarantine.clear(release));
    std::vector<Block> rest(small.blocks.begin(), small.blocks.end());
    rest.insert(rest.end(), large.blocks.begin(), large.blocks.end());
    EXPECT_EQ(released, rest);
    EXPECT_EQ(visited, rest);
    EXPECT_FALSE(quarantine.clear(release));
    EXPECT_EQ(quarantine.where_freed(0), 0);
  });
}

TEST(Quarantine, KnowsWhichBlockOfEachQueueGoesNext) {
  Quarantine quarantine;
  const std::array blocks = {numbered_block(1, 8), numbered_block(2, Quarantine::kLargeBytes),
                             numbered_block(3, 9), numbered_block(4, Quarantine::kLargeBytes + 1)};
  for (const Block& block : blocks) quarantine.add(block, 1, [](const Block&) {});
  EXPECT_EQ(quarantine.next_out(blocks[2]), blocks[0]);
  EXPECT_EQ(quarantine.next_out(blocks[3]), blocks[1]);
}

TEST(Quarantine, AnotherThreadMayAskWhereABlockWasFreed) {
  Quarantine quarantine;
  const auto release = [](const Block&) {};
  const Block matrix = numbered_block(1, Quarantine::kLargeBytes);
  quarantine.add(matrix, /*freed_at=*/7, release);
  test::on_threads(2, [&](size_t thread) {
    for (StackId number = 2; number < 2000; ++number) {
      if (thread == 0) {
        quarantine.add(numbered_block(number, 8), number, release);
      } else {
        ASSERT_EQ(quarantine.where_freed(matrix.start), 7);
      }
    }
  });
}

}  // namespace
}  // namespace tensan::checker
