// When hang_timeout_s reports, in simulated time.

#include "tests/schedule/scenarios.h"
#include "tests/schedule/stand_ins.h"
#include "tests/support/child.h"
#include "tests/support/errors.h"
#include "tests/support/failing_calls.h"

namespace tensan::test {
namespace {

using namespace std::chrono_literals;

Options with_timeout_of_80_s() {
  return quick_options(choose(2) == 0 ? "hang_timeout_s=80:workers=1"
                                      : "hang_timeout_s=80:engine=naive");
}

TENSAN_EXPLORE(Watchdog, ReportsEachStallOnceAndNoneBeforeTheTimeout, /*cost=*/12) {
  catch_findings();
  InspectedEngine engine(with_timeout_of_80_s());
  for (const auto stall : {79s, 79s, 400s, 91s, 79s}) {
    if (choose(2) == 0) pass_time(static_cast<int>(choose(200)) * 1s);
    engine.push({}, [stall] { pass_time(stall); });
    engine.wait_all();
    EXPECT_EQ(take_findings().size(), stall > 80s ? 1U : 0U) << stall.count() << " s";
  }
}

TENSAN_EXPLORE(Watchdog, IsSilentWhileTasksStartOrFinishOrNobodyWaits, /*cost=*/24) {
  catch_findings();
  InspectedEngine engine(with_timeout_of_80_s());
  const Var var = engine.new_var();
  std::array<Completion, 3> handles;
  std::atomic<size_t> stored = 0;
  for (Completion& handle : handles) {
    engine.push_async({.reads = {var}}, [&, &place = handle](Completion own) {
      pass_time(60s);
      place = std::move(own);
      ++stored;
    });
  }
  pass_time(1000s);
  ASSERT_EQ(stored, handles.size());
  const ScheduledThread waiter([&] { engine.wait(var); });
  for (Completion& handle : handles) {
    pass_time(60s);
    handle.done();
  }
  EXPECT_EQ(take_findings(), Texts{});
}

TENSAN_EXPLORE(Watchdog, ListsTheWaitingThreadsAndTasksThatNoWorkerHasSeen, /*cost=*/24) {
  catch_findings();
  InspectedEngine engine(quick_options("hang_timeout_s=80:workers=1"));
  engine.push({.name = "slow"}, [] { pass_time(100s); });
  const ScheduledThread waiter([&] { engine.wait_all(); });
  wait_until_idle();
  engine.push({.name = "late"}, [] {});
  pass_time(200s);
  EXPECT_EQ(take_findings(), Texts{"hang: no task has started or finished for 80 s\n"
                                   "  running: task 'slow'\n"
                                   "  ready: task 'late' waits for a free thread\n"
                                   "  in wait_all: 1 thread"});
}

TENSAN_EXPLORE(Watchdog, ReportsATaskThatHoldsUpAFork, /*cost=*/24) {
  catch_findings();
  InspectedEngine engine(with_timeout_of_80_s());
  const ScheduledThread pusher([&] { engine.push({}, [] { pass_time(100s); }); });
  wait_until_idle();
  EXPECT_TRUE(succeeds_in_child([] { return true; }));
  EXPECT_EQ(take_findings().size(), 1U);
}

TENSAN_EXPLORE(Watchdog, ThatCannotStartIsAnErrorAtFirstAndANoteAfterAFork, kOneSeed) {
  const Outcome outcome = run_in_child([] {
    const Options options = with_watchdog(quick_options("engine=naive"));
    Engine engine(options);
    const FailingCalls failing("pthread_create", {.error = EAGAIN});
    EXPECT_ERROR(Engine{options}, "cannot start the thread for hang_timeout_s: ");
    EXPECT_TRUE(succeeds_in_child([] { return true; }));
    EXPECT_TRUE(works(engine));
  });
  EXPECT_TRUE(outcome.exited_with(0));
  EXPECT_TRUE(outcome.says("^tensan: cannot start the thread for hang_timeout_s: ~\n$"));
}

}  // namespace
}  // namespace tensan::test
