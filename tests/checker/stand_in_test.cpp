#include "tensan/checker/core/stand_in.h"

#include <gtest/gtest.h>

#include <array>
#include <cerrno>
#include <string>

#include "tensan/checker/core/arena.h"
#include "tests/checker/watched_calls.h"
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

    EXPECT_EQ(std::string_view(static_cast<char*>(stand_in.address()), size),
              std::string(size, 'a'));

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

void read_byte(const StandIn& stand_in, size_t index) {
  [[maybe_unused]] const char byte = static_cast<volatile char*>(stand_in.address())[index];
}

TEST(StandIn, SeesAReadAnywhereUpToWhatIsWantedAndSomeWayBeyond) {
  constexpr size_t kMebibyte = size_t{1} << 20;
  alignas(16) std::array<char, 32> array = {};
  for (const size_t index : {size_t{31}, size_t{32}, 2 * kMebibyte, (2 * kMebibyte) + 32,
                             (5 * kMebibyte) - 1, 6 * kMebibyte}) {
    StandIn stand_in = {};
    ASSERT_TRUE(stand_in.make(array.data(), array.size(), 5 * kMebibyte));
    read_byte(stand_in, index);
    EXPECT_EQ(stand_in.finish(), index >= array.size()) << index;
  }
}

TEST(StandIn, KeepsWhatTheRoutineWritesThroughOtherArguments) {
  // Around half a page, the snapshot and the copy only just fit in one.
  const size_t half = internal::page_bytes() / 2;
  for (size_t size = half - 17; size <= half + 1; ++size) {
    std::string block(size, 'a');
    StandIn stand_in = {};
    ASSERT_TRUE(stand_in.make(block.data(), size, size + 1));
    static_cast<char*>(stand_in.address())[0] = 'b';
    block.back() = 'c';
    EXPECT_FALSE(stand_in.finish());
    EXPECT_EQ(block, "b" + std::string(size - 2, 'a') + "c");
  }
}

TEST(StandIn, GivesAllOfItsMemoryBack) {
  char array = 0;
  StandIn stand_in = {};
  ASSERT_TRUE(stand_in.make(&array, 1, 2));
  const uintptr_t start = address_of(stand_in.address()) / 8 * 8;
  const uintptr_t far_into_tail = start + (size_t{1} << 20) + 16;
  ASSERT_TRUE(internal::is_readable(far_into_tail));
  stand_in.finish();
  const std::array is_mapped = {internal::is_readable(start), internal::is_readable(far_into_tail)};
  EXPECT_EQ(is_mapped, (std::array{false, false}));
}

TEST(StandIn, IsNotMadeIfUntouchedPagesLookResident) {
  char array = 0;
  StandIn stand_in = {};
  test::WatchedCalls calls([&](std::string_view call) {
    if (call == "mincore") read_byte(stand_in, 64);
  });
  EXPECT_FALSE(stand_in.make(&array, 1, 2));
  EXPECT_EQ(calls.count("munmap"), 1);
}

}  // namespace
}  // namespace tensan::checker
