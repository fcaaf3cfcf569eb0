#include "tensan/checker/core/canary.h"

#include <gtest/gtest.h>

#include <array>
#include <cstring>

namespace tensan::checker {
namespace {

TEST(Canary, ShowsTheFirstAndLastBytesThatChanged) {
  std::array<uint8_t, 32> bytes = {};
  for (size_t size = 1; size < 28; ++size) {
    const Canary canary(internal::address_of(&bytes[3]), size);
    for (size_t first = 0; first < size; ++first) {
      for (size_t last = first; last < size; ++last) {
        canary.write();
        ASSERT_TRUE(canary.is_intact() && !canary.damage());
        bytes[3 + first] = bytes[3 + last] = 0xff;
        ASSERT_FALSE(canary.is_intact());
        const Canary::Damage damage = canary.damage().value_or(Canary::Damage{size, size});
        ASSERT_EQ(std::pair(damage.first, damage.last), std::pair(first, last));
      }
    }
    EXPECT_EQ(bytes[2] | bytes[3 + size], 0);
  }
}

TEST(Canary, IsNotCopiedAlongWithABlock) {
  std::array<uint8_t, 2 * Canary::kLeastBytes> bytes = {};
  Canary(internal::address_of(bytes.data()), Canary::kLeastBytes).write();
  std::memcpy(&bytes[Canary::kLeastBytes], bytes.data(), Canary::kLeastBytes);
  EXPECT_FALSE(
      Canary(internal::address_of(&bytes[Canary::kLeastBytes]), Canary::kLeastBytes).is_intact());
}

TEST(Canary, GrowsWithTheBlockUpToALimit) {
  EXPECT_EQ(Canary::bytes_after(0), 56);
  EXPECT_EQ(Canary::bytes_after(32), 24);
  EXPECT_EQ(Canary::bytes_after(33), 16);
  EXPECT_EQ(Canary::bytes_after(1023), 16);
  EXPECT_EQ(Canary::bytes_after(4096), 128);
  EXPECT_EQ(Canary::bytes_after(SIZE_MAX), 1024);
}

TEST(Canary, TheShortFormsCoverEveryByteAndNoOther) {
  for (size_t size = Canary::kLeastBytes; size <= 64; size += 8) {
    std::array<uint8_t, 72> bytes = {};
    const Canary canary(internal::address_of(bytes.data()), size);
    canary.write_short();
    EXPECT_TRUE(canary.is_intact());
    for (size_t i = 0; i < bytes.size(); ++i) {
      EXPECT_EQ(bytes[i] == 0, i >= size);
      bytes[i] ^= 1;
      EXPECT_EQ(canary.is_short_intact(), i >= size) << size << " " << i;
      bytes[i] ^= 1;
    }
  }
}

}  // namespace
}  // namespace tensan::checker
