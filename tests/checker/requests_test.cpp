#include "tensan/checker/core/requests.h"

#include <gtest/gtest.h>

#include <memory>
#include <vector>

namespace tensan::checker {
namespace {

TEST(Requests, AreToldFromTheProgramsOwnSignals) {
  const auto requests = std::make_unique<Requests>();
  siginfo_t info = {};
  info.si_code = SI_QUEUE;
  EXPECT_FALSE(requests->find(info));
  info.si_value = requests->add({.kind = Request::Kind::kAsleep});
  requests->add({.kind = Request::Kind::kTimeout});
  EXPECT_EQ(requests->find(info).value_or(Request()).kind, Request::Kind::kAsleep);
  info.si_code = SI_USER;
  EXPECT_FALSE(requests->find(info));
}

TEST(Newcomers, AreCollectedOnceAndInOrder) {
  const auto newcomers = std::make_unique<Newcomers>();
  for (pid_t first = 1; first < 3000; first += 3) {
    for (pid_t i = 0; i < 3; ++i) newcomers->add(first + i, {.begin = 1, .end = 9});
    std::vector<pid_t> found;
    newcomers->collect([&](pid_t process, AddressRange range) {
      EXPECT_TRUE(range.contains(1) && !range.contains(9));
      found.push_back(process);
    });
    ASSERT_EQ(found, (std::vector{first, first + 1, first + 2}));
  }
}

TEST(Quits, CountOnlyFromTheirSenderOrTheLauncher) {
  const auto quits = std::make_unique<Quits>();
  EXPECT_FALSE(quits->is_recent(/*sender=*/0, /*launcher=*/9));
  quits->add(7);
  EXPECT_TRUE(quits->is_recent(7, 9));
  EXPECT_TRUE(quits->is_recent(9, 9));
  EXPECT_FALSE(quits->is_recent(8, 9));
}

}  // namespace
}  // namespace tensan::checker
