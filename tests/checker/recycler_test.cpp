#include "tensan/checker/core/recycler.h"

#include <gtest/gtest.h>

#include <map>
#include <memory>

#include "tests/support/seeds.h"

namespace tensan::checker {
namespace {

// Of the chunk that glibc makes for a block and its canary.
size_t chunk_bytes(size_t size) { return (size + Canary::bytes_after(size) + 8 + 15) / 16 * 16; }

TEST(Recycler, GivesBackEachBlockOnceLateAndOnlyWhereItFits) {
  test::for_each_seed(10, [](test::Random& random) {
    struct Freed {
      size_t size_bytes;
      size_t step;
    };
    const auto recycler = std::make_unique<Recycler>();
    std::map<uintptr_t, Freed> held;
    for (size_t step = 1; step < 20000; ++step) {
      const size_t size = random.below(BlockMap::kSmallBytes);
      const size_t alignment = size_t{8} << random.below(4);
      if (random.below(3) > 0) {
        const uintptr_t start = (step << 12) + (16 * random.below(4));
        held[start] = {size, step};
        const uintptr_t oldest = recycler->add(start, size, /*freed_at=*/&held).start;
        ASSERT_EQ(held.erase(oldest), oldest != 0 ? 1 : 0);
      } else if (const uintptr_t start = recycler->take(size, alignment).start) {
        ASSERT_TRUE(held.contains(start));
        ASSERT_EQ(start % alignment, 0);
        ASSERT_EQ(chunk_bytes(held[start].size_bytes), chunk_bytes(size));
        ASSERT_GT(step - held[start].step, Recycler::kDelay);
        held.erase(start);
      }
    }
    const uintptr_t any = held.begin()->first;
    EXPECT_EQ(recycler->where_freed(any), &held);
    size_t visited = 0;
    recycler->for_each([&](Recycler::Freed each) { visited += held.count(each.start); });
    EXPECT_EQ(visited, held.size());
    EXPECT_TRUE(recycler->clear([&](Recycler::Freed each) {
      EXPECT_EQ(held.erase(each.start), 1);
      EXPECT_EQ(each.freed_at, &held);
    }));
    EXPECT_TRUE(held.empty());
    EXPECT_EQ(recycler->where_freed(any), nullptr);
    EXPECT_FALSE(recycler->clear([](Recycler::Freed) {}));
  });
}

}  // namespace
}  // namespace tensan::checker
