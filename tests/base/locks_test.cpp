#include "tensan/base/sync/mutex.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "tensan/base/sync/fork.h"
#include "tensan/base/sync/fork_gate.h"
#include "tensan/base/system/clock.h"
#include "tests/support/alone.h"
#include "tests/support/child.h"
#include "tests/support/seeds.h"

namespace tensan::internal {
namespace {

void lock_in_turn(LockRank first, LockRank second) {
  Mutex outer(first);
  Mutex inner(second);
  const MutexLock outer_lock(outer);
  const MutexLock inner_lock(inner);
  outer.assert_held();
}

TEST(Mutex, MayBeTakenInOrderOfRank) {
  EXPECT_TRUE(test::run_alone("", [] {
                lock_in_turn(LockRank::kEngine, LockRank::kIntake);
              }).exited_with(0));
}

TEST(Mutex, ACheckedBuildRefusesAnyOtherOrder) {
  for (const LockRank second : {LockRank::kEngine, LockRank::kIntake}) {
    const test::Outcome outcome =
        test::run_alone("", [&] { lock_in_turn(LockRank::kIntake, second); });
    EXPECT_TRUE(kChecked ? outcome.says("is_taken_in_order_of_rank") : outcome.exited_with(0));
  }
}

TEST(Mutex, ACheckedBuildKnowsWhenItIsNotHeld) {
  const test::Outcome outcome = test::run_alone("", [] {
    Mutex mutex(LockRank::kPool);
    const MutexLock lock(mutex);
    const MutexUnlock unlock(mutex);
    [&] { mutex.assert_held(); }();
  });
  EXPECT_TRUE(kChecked ? outcome.says("holds_the_mutex") : outcome.exited_with(0));
}

TEST(Mutex, IsHeldFromLockForForkUntilUnlockAfterFork) {
  const test::Outcome outcome = test::run_alone("", [] {
    Mutex mutex(LockRank::kPool);
    mutex.lock_for_fork();
    [&] { mutex.assert_held(); }();
    test::on_threads(1, [&](size_t) {
      if (mutex.try_lock()) std::_Exit(2);
    });
    mutex.unlock_after_fork();
    {
      const MutexLock lock(mutex);
    }
    std::fputs("released\n", stderr);
    [&] { mutex.assert_held(); }();
  });
  EXPECT_TRUE(kChecked ? outcome.says("^released\n.*holds_the_mutex") : outcome.exited_with(0));
}

TEST(CondVar, AWaitWithALimitSaysWhetherItsConditionCameTrue) {
  using namespace std::chrono_literals;
  Mutex mutex(LockRank::kPool);
  CondVar changed;
  int looks = 0;
  const MutexLock lock(mutex);
  EXPECT_FALSE(changed.wait_until(mutex, CondVar::Clock::now()));
  EXPECT_FALSE(changed.wait_for(mutex, 1ms, [] { return false; }));
  EXPECT_TRUE(changed.wait_for(mutex, 1ms, [&] { return ++looks == 2; }));
}

TEST(TsanLostThisChild, OnlyUnderTsanAndIfAnotherThreadWasAlive) {
  EXPECT_FALSE(tsan_lost_this_child());
  EXPECT_TRUE(test::succeeds_in_child([] { return !tsan_lost_this_child(); }));
  test::on_threads(1, [](size_t) {
    EXPECT_TRUE(test::succeeds_in_child([] { return tsan_lost_this_child() == kTsan; }));
  });
}

// A second registration would replace the first, whose lock would then stay held in a child.
TEST(ForkRegistration, ACheckedBuildRefusesTwoOfOneRank) {
  const test::Outcome outcome = test::run_alone("", [] {
    constinit static Mutex mutex(LockRank::kPool);
    lock_across_fork<mutex>();
    lock_across_fork<mutex>();
  });
  EXPECT_TRUE(kChecked ? outcome.says("Assertion~registered") : outcome.exited_with(0));
}

TEST(ForkGate, NobodyIsInsideWhileItIsClosed) {
  ForkGate gate(LockRank::kModuleWalks);
  std::atomic<int> inside = 0;
  test::on_threads(4, [&](size_t thread) {
    for (int i = 0; i < 200; ++i) {
      if (thread < 2) {
        gate.close();
        EXPECT_EQ(inside, 0);
        gate.open();
      } else {
        const ForkGate::Pass outer(gate);
        ++inside;
        const ForkGate::Pass inner(gate);  // It must not wait for a thread that is waiting for us.
        --inside;
      }
    }
  });
}

TEST(ForkGate, ACloserMayGiveUpAndItsChildForgetsThePass) {
  ForkGate gate(LockRank::kModuleWalks);
  alignas(ForkGate::Pass) std::array<std::byte, sizeof(ForkGate::Pass)> never_destroyed;
  test::on_threads(1, [&](size_t) { new (never_destroyed.data()) ForkGate::Pass(gate); });
  const Stopwatch clock;
  gate.close(/*patience_seconds=*/0.01);
  EXPECT_GE(clock.seconds(), 0.01);
  gate.open_in_child();
  gate.close();  // It would wait for ever.
  gate.open();
}

}  // namespace
}  // namespace tensan::internal
