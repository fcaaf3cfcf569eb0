#include "tensan/checker/core/poison.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "tensan/base/arch/processor.h"

namespace tensan::checker {
namespace {

TEST(Poison, ShowsAChangeOfAnyOfItsBytes) {
  alignas(16) std::array<uint8_t, Poison::kBytes + 1> bytes = {};
  const Poison poison(internal::address_of(bytes.data()));
  poison.write();
  EXPECT_NE(bytes.front(), 0);
  EXPECT_EQ(bytes.back(), 0);
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] ^= 1;
    EXPECT_EQ(poison.is_intact(), i == Poison::kBytes) << i;
    bytes[i] ^= 1;
  }
}

TEST(Poison, AsAPointerLeadsBackToItsBlockAndAsANumberIsNan) {
  alignas(16) std::array<uintptr_t, 4> words = {};
  const Poison poison(internal::address_of(words.data()));
  const Poison next(internal::address_of(&words[2]));
  poison.write();
  EXPECT_TRUE(std::isnan(std::bit_cast<double>(words[1])));
  EXPECT_NE(words[0] >> internal::arch::kAddressBits, 0);
  for (const uintptr_t address : {words[0] - 2192, words[0], words[0] + 1903}) {
    EXPECT_TRUE(Poison::any_leads_to(address));
    EXPECT_TRUE(poison.leads_to(address));
    EXPECT_FALSE(next.leads_to(address));
  }
  EXPECT_FALSE(poison.leads_to(words[0] + 1904));
  for (const uintptr_t address : {uintptr_t{0}, internal::address_of(&words)})
    EXPECT_FALSE(Poison::any_leads_to(address));
}

}  // namespace
}  // namespace tensan::checker
