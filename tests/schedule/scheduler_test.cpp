// The scheduler finds each kind of fault that it is there for, and is silent on the corrected twin.

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "tensan/base/sync/atomic.h"
#include "tensan/base/sync/mutex.h"
#include "tests/schedule/explore.h"
#include "tests/support/child.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

using namespace internal;

// `scenario` takes whether it is to be faulty.
void expect_found(void (*scenario)(bool), std::string_view words) {
  constexpr uint64_t kSeeds = 60;
  const std::optional<Counterexample> twin = try_seeds([&] { scenario(false); }, kSeeds);
  EXPECT_FALSE(twin) << twin.value_or(Counterexample()).output;
  const Counterexample found =
      try_seeds([&] { scenario(true); }, kSeeds).value_or(Counterexample());
  EXPECT_TRUE(contains(found.output, words));
}

void sleep_without_looking_again(bool is_faulty) {
  Mutex mutex(LockRank::kEngine);
  CondVar changed;
  std::atomic<bool> is_ready = false;
  const ScheduledThread waker([&] {
    const MutexLock lock(mutex);
    is_ready = true;
    changed.notify_one();
  });
  if (is_ready) return;
  const MutexLock lock(mutex);
  if (is_faulty || !is_ready) changed.wait(mutex);
}

TEST(Scheduler, FindsALostWakeUp) {
  expect_found(sleep_without_looking_again, "waits for a condition variable");
}

TEST(Scheduler, FindsLocksTakenInTwoOrders) {
  const auto scenario = [](bool is_faulty) {
    std::mutex first;
    std::mutex second;
    const auto take = [](std::mutex& outer, std::mutex& inner) {
      const std::lock_guard outer_lock(outer);
      const std::lock_guard inner_lock(inner);
    };
    const ScheduledThread other([&] { take(first, second); });
    is_faulty ? take(second, first) : take(first, second);
  };
  expect_found(scenario, "every thread is blocked");
}

TEST(Scheduler, FindsAnUpdateLostBetweenAtomicSteps) {
  if (!kChecked) GTEST_SKIP() << "only checked builds stop at atomic steps";
  const auto scenario = [](bool is_faulty) {
    Atomic<int> count;
    const auto increment = [&] {
      is_faulty ? count.store(count.load() + 1)
                : void(count.fetch_add(1, std::memory_order_relaxed));
    };
    {
      const ScheduledThread other(increment);
      increment();
    }
    EXPECT_EQ(count.load(), 2);
  };
  expect_found(scenario, "count.load()");
}

TEST(Scheduler, FindsAWaiterThatAForkLeftBehind) {
  const auto scenario = [](bool is_faulty) {
    Mutex mutex(LockRank::kEngine);
    CondVar changed;
    bool is_done = false;
    const ScheduledThread waiter([&] {
      const MutexLock lock(mutex);
      while (!is_done) changed.wait(mutex);
    });
    interrupt_later();
    EXPECT_TRUE(succeeds_in_child([&] {
      if (!is_faulty) changed.reset_in_child();
      changed.notify_all();
      return true;
    }));
    const MutexLock lock(mutex);
    is_done = true;
    changed.notify_all();
  };
  expect_found(scenario, "waiters that a fork left behind");
}

TEST(Scheduler, FindsAnInvariantThatIsBrokenForAMoment) {
  const auto scenario = [](bool is_faulty) {
    Mutex mutex(LockRank::kEngine);
    int balance = 0;
    const Invariant invariant(mutex, [&] { EXPECT_EQ(balance, 0); });
    const MutexLock lock(mutex);
    ++balance;
    if (is_faulty) const MutexUnlock unlock(mutex);
    --balance;
  };
  expect_found(scenario, "balance");
}

TEST(Scheduler, FindsAThreadThatIsJoinedTwice) {
  const auto scenario = [](bool is_faulty) {
    pthread_t thread = {};
    pthread_create(&thread, nullptr, [](void* nothing) { return nothing; }, nullptr);
    pthread_join(thread, nullptr);
    if (is_faulty) pthread_join(thread, nullptr);
  };
  expect_found(scenario, "joined twice");
}

TEST(Scheduler, DoesNotHideARaceFromTsan) {
  if (!kTsan) GTEST_SKIP() << "needs TSan";
  const auto scenario = [](bool is_faulty) {
    Mutex mutex(LockRank::kEngine);
    volatile int value = 0;
    const ScheduledThread other([&] {
      const MutexLock lock(mutex);
      value = 1;
    });
    wait_until_idle();
    if (is_faulty) value = 2;
    const MutexLock lock(mutex);
    value = 3;
  };
  expect_found(scenario, "data race");
}

TEST(Scheduler, ASeedReplaysItsFailure) {
  const auto scenario = [] { sleep_without_looking_again(/*is_faulty=*/true); };
  const Counterexample found = try_seeds(scenario, 60).value_or(Counterexample());
  ASSERT_TRUE(contains(found.output, "At step "));
  for (int replay = 0; replay < 10; ++replay) {
    EXPECT_EQ(try_seed(scenario, found.seed).value_or(Counterexample()).output, found.output);
  }
}

}  // namespace
}  // namespace tensan::test
