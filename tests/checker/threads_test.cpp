#include "tensan/checker/core/thread_registry.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "tensan/checker/core/lock_holds.h"
#include "tests/support/failing_calls.h"
#include "tests/support/seeds.h"

namespace tensan::checker {
namespace {

TEST(ThreadRegistry, NeverGivesOnePlaceToTwoThreads) {
  constexpr size_t kThreads = 4;
  Arena arena;
  ThreadRegistry registry;
  test::on_threads(kThreads, [&](size_t thread) {
    const auto id = static_cast<pid_t>(thread + 1);
    for (int i = 0; i < 2000; ++i) {
      ThreadRecord* const record = registry.reserve(arena);
      ASSERT_EQ(record->id.exchange(id), -1);
      ASSERT_GE(registry.live_count(), 1);
      ASSERT_EQ(record->id, id);
      registry.release(*record);
    }
  });
  EXPECT_EQ(registry.live_count(), 0);
  ThreadRecord* const first = registry.first();
  EXPECT_EQ(registry.reserve(arena), first);  // Places are used again.
}

TEST(ThreadRegistry, AChildKnowsWhichThreadsStayedBehind) {
  Arena arena;
  ThreadRegistry registry;
  const auto start = [&](pid_t id) {
    ThreadRecord* const record = registry.reserve(arena);
    record->id = id;
    return record;
  };
  const ThreadRecord* const survivor = start(10);
  const ThreadRecord* const worker = start(11);
  registry.release(*start(12));
  registry.lose_all_but(survivor, nullptr);
  EXPECT_EQ(registry.live_count(), 1);
  EXPECT_EQ(registry.find_lost(11), worker);
  for (const pid_t id : {0, 10, 12}) EXPECT_EQ(registry.find_lost(id), nullptr);
  EXPECT_NE(start(11), worker);  // The kernel may give the ID to a new thread.
  EXPECT_EQ(registry.find_lost(11), nullptr);
}

TEST(ThreadRegistry, CountsAndListsEveryRecord) {
  Arena arena;
  ThreadRegistry registry;
  std::set<const ThreadRecord*> reserved;
  for (int count = 1; count <= 3; ++count) {
    ThreadRecord* const record = registry.reserve(arena);
    for (std::atomic<void*>& part : record->parts) part = record;
    reserved.insert(record);
    EXPECT_EQ(registry.live_count(), count);
  }
  for (const ThreadRecord* record = registry.first(); record != nullptr; record = record->next) {
    EXPECT_EQ(reserved.erase(record), 1);
    EXPECT_EQ(std::ranges::count(record->parts, record, [](auto& part) { return part.load(); }),
              ThreadRecord::kMostParts);
  }
  EXPECT_TRUE(reserved.empty());
}

TEST(ThreadRegistry, ALostThreadRemembersTheForkThatLeftItBehind) {
  Arena arena;
  ThreadRegistry registry;
  const auto* const first_fork = pointer_to<const CapturedStack>(64);
  const auto* const second_fork = pointer_to<const CapturedStack>(128);
  registry.reserve(arena)->id = 1;
  registry.lose_all_but(nullptr, first_fork);
  registry.reserve(arena)->id = 2;
  ThreadRecord* const ended = registry.reserve(arena);
  registry.release(*ended);
  registry.lose_all_but(nullptr, second_fork);
  EXPECT_EQ(registry.live_count(), 0);
  EXPECT_EQ(registry.find_lost(1)->lost_at, first_fork);
  EXPECT_EQ(registry.find_lost(2)->lost_at, second_fork);
  EXPECT_EQ(registry.reserve(arena), ended);
  EXPECT_TRUE(ended->is_live());
}

TEST(ThreadRegistry, ReservesNothingWithoutMemory) {
  Arena arena;
  ThreadRegistry registry;
  const test::FailingCalls failing("mmap", {.error = ENOMEM});
  EXPECT_EQ(registry.reserve(arena), nullptr);
  EXPECT_EQ(registry.live_count(), 0);
}

TEST(LockHolds, AgreesWithAMultiset) {
  test::for_each_seed(20, [](test::Random& random) {
    LockHolds holds;
    std::multiset<const void*> model;
    const std::array<int, 6> locks = {};
    for (int step = 0; step < 500; ++step) {
      const void* const lock = &locks[random.below(locks.size())];
      if (random.below(5) < 3) {
        holds.add(lock);
        if (model.size() < LockHolds::kCapacity) model.insert(lock);
      } else {
        holds.remove(lock);
        if (model.contains(lock)) model.erase(model.find(lock));
      }
      for (const int& each : locks) ASSERT_EQ(holds.has(&each), model.contains(&each));
    }
  });
}

}  // namespace
}  // namespace tensan::checker
