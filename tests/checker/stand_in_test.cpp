#include "tensan/checker/core/stand_in.h"

#include <gtest/gtest.h>

#include <cerrno>

#include "tensan/checker/core/arena.h"
#include "tests/support/failing_calls.h"
#include "tests/support/seeds.h"

namespace tensan::checker {
namespace {

TEST(StandIn, PassesOnWritesAndSeesThoseBeyondTheEnd) {
  test::for_each_seed(100, [](test::Random& random) {
    const size_t offset = random.below(16);
    const size_t size = 1 + random.below(10000);
    std::vector<char> block(offset + size, 'a');
    StandIn stand_in = {};
    ASSERT_TRUE(stand_in.make(&block[offset], size, size + 5000));
    EXPECT_EQ(address_of(stand_in.address()) % 16, address_of(&block[offset]) % 16);

    const bool goes_past = random.below(2) == 0;
    const size_t index =
        goes_past ? size + random.below(random.below(2) == 0 ? 4 : 5000) : random.below(size);
    std::vector<char> expected = block;
    if (!goes_past) expected[offset + index] = 'b';
    static_cast<volatile char*>(stand_in.address())[index] = 'b';
    EXPECT_EQ(stand_in.finish(), goes_past);
    EXPECT_EQ(block, expected);
  });
}

TEST(StandIn, IsNotMadeWithoutMemory) {
  char array = 0;
  const test::FailingCalls failing("mmap", {.error = ENOMEM});
  EXPECT_FALSE(StandIn().make(&array, 1, 2));
}

}  // namespace
}  // namespace tensan::checker
