// The two ways to stop an engine: the pause before a fork, and the shutdown at exit.

#include <optional>

#include "tests/schedule/scenarios.h"
#include "tests/support/child.h"

namespace tensan::test {
namespace {

using namespace std::chrono_literals;

void shut_down_for_exit(InspectedEngine& engine) {
  engine.core().shut_down(internal::Core::Shutdown::kExit);
}

TENSAN_EXPLORE(Pause, LeavesNoTaskOrThreadRunningUntilTheLastResume, /*cost=*/2) {
  InspectedEngine engine(with_watchdog(any_engine()));
  std::atomic<int> started = 0;
  std::atomic<int> finished = 0;
  const auto work = [&] {
    ++started;
    pass_time(100us);
    ++finished;
  };
  Latch checked;
  const ScheduledThread pusher([&] {
    engine.push_async({}, [&](Completion own) {
      work();
      engine.push({}, [own = std::move(own)]() mutable { own.done(); });
    });
    engine.push({}, work);
    engine.wait_all();
    checked.wait();
  });
  interrupt_later();
  const auto start = simulated_time();
  engine.core().pause();
  EXPECT_LT(simulated_time() - start, 1s);
  const int before = started;
  EXPECT_EQ(finished, before);
  EXPECT_EQ(other_threads(), 1);

  engine.core().pause();
  engine.core().resume();
  wait_until_idle();
  EXPECT_EQ(started, before);
  EXPECT_EQ(other_threads(), 1);

  engine.core().resume();
  wait_until_idle();
  EXPECT_EQ(finished, 2);
  EXPECT_EQ(other_threads("tensan-watchdog"), 1);
  checked.open();
}

// The pause waits for the first task, and allows no spare worker to run the second.
TENSAN_EXPLORE(Pause, LetsATaskThatAwaitsAHandleRunTheTaskThatUsesIt, /*cost=*/2) {
  InspectedEngine engine(any_engine());
  const Var loaded = engine.new_var();
  Completion handle = hold(engine, {.writes = {loaded}});
  {
    const ScheduledThread waiter([&] {
      engine.push({}, [&] { engine.wait(loaded); });
      engine.wait_all();
    });
    wait_until_idle();
    const auto push_user = [&] { engine.push({}, [&] { handle.done(); }); };
    std::optional<ScheduledThread> pusher;
    if (choose(2) == 0) {
      push_user();
      pass_time(choose(2) == 0 ? 0ns : 1ns);
    } else {
      pusher.emplace([&] {
        interrupt_later();
        push_user();
      });
    }
    engine.core().pause();
    engine.core().resume();
  }
  engine.wait_all();
}

TENSAN_EXPLORE(Pause, DoesNotChangeTheOrderOfASeed, /*cost=*/12) {
  const Options options = quick_options(fmt::format("engine=shuffle:seed={}", 3 + (4 * choose(9))));
  const auto order_of_tasks = [&](bool pauses) {
    InspectedEngine engine(options);
    std::string order;
    for (const char letter : std::string_view("abcdefgh")) {
      engine.push({}, [&order, letter] { order += letter; });
      if (!pauses) continue;
      engine.core().pause();
      engine.core().resume();
    }
    engine.wait_all();
    return order;
  };
  EXPECT_EQ(order_of_tasks(true), order_of_tasks(false));
}

TENSAN_EXPLORE(Exit, FinishesTheTasksAndLeavesLaterOnesToTheirCallers, /*cost=*/3) {
  InspectedEngine engine(with_watchdog(any_engine()));
  std::atomic<int> finished = 0;
  const Var loaded = engine.new_var();
  Completion handle = hold(engine, {.writes = {loaded}});
  engine.push({.reads = {loaded}}, [&] { ++finished; });
  engine.push({}, [&] {
    engine.push({}, [&] {
      pass_time(1ms);
      ++finished;
    });
  });
  shut_down_for_exit(engine);
  EXPECT_EQ(finished, 1);
  EXPECT_EQ(other_threads(), 0);

  EXPECT_TRUE(succeeds_in_child([] { return true; }));
  handle.done();
  engine.push({}, [&] { ++finished; });
  EXPECT_EQ(finished, 3);
  EXPECT_EQ(other_threads(), 0);
}

TENSAN_EXPLORE(Exit, WaitsForATaskUnlessThatTaskAwaitsAHandle, /*cost=*/2) {
  InspectedEngine engine(any_engine());
  const Var loaded = engine.new_var();
  Completion handle = hold(engine, {.writes = {loaded}});
  Latch started;
  std::atomic<bool> finished = false;
  const ScheduledThread pusher([&] {
    engine.push({}, [&] {
      started.open();
      pass_time(1ms);
      engine.wait(loaded);
      finished = true;
    });
    engine.wait_all();
  });
  started.wait();
  shut_down_for_exit(engine);
  EXPECT_FALSE(finished);
  handle.done();
  shut_down_for_exit(engine);
  EXPECT_TRUE(finished);
}

TENSAN_EXPLORE(Exit, FromATaskWaitsForNothing, /*cost=*/12) {
  InspectedEngine engine(any_engine());
  const Var var = engine.new_var();
  engine.push({.writes = {var}}, [&] { shut_down_for_exit(engine); });
  engine.wait(var);
  EXPECT_TRUE(works(engine));
}

}  // namespace
}  // namespace tensan::test
