// The gates and hooks that carry the library's state across a fork.

#include <atomic>
#include <string>

#include "tensan/base/sync/fork.h"
#include "tests/schedule/explore.h"
#include "tests/support/child.h"

namespace tensan::test {
namespace {

using namespace std::chrono_literals;
using internal::ForkGate;
using internal::ForkRegistration;
using internal::LockRank;

TENSAN_EXPLORE(Gate, IsNeverClosedWithAnotherThreadInside, /*cost=*/2) {
  ForkGate gate(LockRank::kLoopFailure);
  std::atomic<int> inside = 0;
  const auto close = [&] {
    gate.close();
    const ForkGate::Pass own(gate);
    EXPECT_EQ(inside, 0);
    pass_time(200us);
    EXPECT_EQ(inside, 0);
    gate.open();
  };
  const auto pass = [&] {
    const ForkGate::Pass outer(gate);
    ++inside;
    pass_time(200us);
    const ForkGate::Pass inner(gate);
    --inside;
  };
  const auto take_turns = [&] {
    for (int i = 0; i < 3; ++i) choose(2) == 0 ? close() : pass();
  };
  const ScheduledThread first(take_turns);
  const ScheduledThread second(take_turns);
  take_turns();
}

TENSAN_EXPLORE(Gate, ClosesOnceTheOthersHaveLeftOrItsPatienceHasRunOut, /*cost=*/10) {
  ForkGate gate(LockRank::kLoopFailure);
  const auto stay = choose(2) == 0 ? 3ms : 20ms;
  const bool has_limit = choose(2) == 0;
  const ScheduledThread other([&] {
    const ForkGate::Pass pass(gate);
    pass_time(stay);
  });
  wait_until_idle();
  const ForkGate::Pass own(gate);
  const auto start = simulated_time();
  has_limit ? gate.close(/*patience_seconds=*/0.01) : gate.close();
  const auto expected = has_limit ? std::min(stay, 10ms) : stay;
  EXPECT_LT(std::chrono::abs(simulated_time() - start - expected), 1ms);
  gate.open();
}

TENSAN_EXPLORE(Gate, InAChildIsOpenAndKeepsOnlyTheForkingThreadsPass, /*cost=*/12) {
  ForkGate gate(LockRank::kLoopFailure);
  std::optional<ForkGate::Pass> own(std::in_place, gate);
  gate.close();
  {
    const ScheduledThread left_behind([&] { gate.close(/*patience_seconds=*/0); });
  }
  gate.open_in_child();
  const ScheduledThread closer([&, start = simulated_time()] {
    {
      const ForkGate::Pass pass(gate);
    }
    EXPECT_LT(simulated_time() - start, 1ms);
    gate.close();
    EXPECT_GE(simulated_time() - start, 2ms);
    gate.open();
  });
  pass_time(2ms);
  own.reset();
}

std::string hooks_run;

template <char kLetter>
void note_hook() {
  hooks_run += kLetter;
  step();
}

TENSAN_EXPLORE(ForkHooks, NestInOrderOfRankAndALateOneRunsWholeOrNotAtAll, /*cost=*/3) {
  const ForkRegistration inner(LockRank::kIntake, {note_hook<'b'>, note_hook<'B'>, note_hook<'2'>});
  const ForkRegistration outer(LockRank::kEngine, {note_hook<'a'>, note_hook<'A'>, note_hook<'1'>});
  const ScheduledThread other([] {
    interrupt_later();
    const ForkRegistration late(LockRank::kLoopFailure,
                                {note_hook<'c'>, note_hook<'C'>, note_hook<'3'>});
  });
  EXPECT_TRUE(succeeds_in_child([] { return hooks_run == "ab21" || hooks_run == "abc321"; }));
  EXPECT_TRUE(hooks_run == "abBA" || hooks_run == "abcCBA") << hooks_run;
}

}  // namespace
}  // namespace tensan::test
