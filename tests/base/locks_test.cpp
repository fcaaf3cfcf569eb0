#include "tensan/base/sync/mutex.h"

#include <gtest/gtest.h>

#include <atomic>

#include "tensan/base/sync/fork.h"
#include "tensan/base/sync/fork_gate.h"
#include "tensan/base/system/clock.h"
#include "tests/support/alone.h"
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
