#include "tensan/checker/core/lock_sites.h"

#include <gtest/gtest.h>

#include <array>

namespace tensan::checker {
namespace {

TEST(LockSites, KnowsEachLockUntilItIsReleasedInAnyOrder) {
  const std::array<int, 3> locks = {};
  LockSites sites;
  for (StackId i = 0; i < locks.size(); ++i) sites.add(&locks[i], /*thread=*/5, 10 + i);
  EXPECT_EQ(sites.find(locks.data(), /*thread=*/6), std::nullopt);
  EXPECT_TRUE(sites.remove(locks.data()));
  EXPECT_FALSE(sites.remove(locks.data()));
  EXPECT_EQ(sites.find(locks.data(), 5), std::nullopt);
  EXPECT_EQ(sites.find(&locks[1], 5), 11);
  EXPECT_EQ(sites.find(&locks[2], 5), 12);
}

TEST(LockSites, WhenFullKeepsTheOldestAndTheNewest) {
  const std::array<int, LockSites::kCapacity + 1> locks = {};
  LockSites sites;
  for (const int& lock : locks) sites.add(&lock, /*thread=*/5, /*stack=*/1);
  for (size_t i = 0; i < locks.size(); ++i)
    EXPECT_EQ(sites.find(&locks[i], 5).has_value(), i != LockSites::kCapacity - 1) << i;
}

}  // namespace
}  // namespace tensan::checker
