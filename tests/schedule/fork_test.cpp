// Forks at any step of the engine. Checked builds assert its invariants on both sides of each.

#include <optional>

#include "tensan/tensor/pool.h"
#include "tests/schedule/scenarios.h"
#include "tests/support/child.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

// Finishes what the child inherited. Tasks fail if they were under way on another thread.
void drain(Engine& engine) {
  for (bool has_thrown = true; std::exchange(has_thrown, false);) {
    try {
      engine.wait_all();
    } catch (...) {
      has_thrown = true;
    }
  }
}

bool works(Engine& engine) { return Counter(engine).carries_on(); }

TENSAN_EXPLORE(Fork, WithWorkInFlightLeavesBothSidesToFinishIt) {
  std::optional<Engine> engine(any_engine());
  Counter counter(*engine);
  counter.push(3);
  interrupt_later();
  EXPECT_TRUE(succeeds_in_child([&] {
    const bool carries_on =
        (choose(2) == 0 || succeeds_in_child([&] { return counter.carries_on(); })) &&
        counter.carries_on();
    engine.reset();
    return carries_on;
  }));
  EXPECT_TRUE(counter.carries_on());
}

TENSAN_EXPLORE(Fork, LeavesTheParentsTasksToStartWithoutAWait) {
  Engine engine(choose(3) == 0 ? quick_options("engine=naive") : any_threaded_engine());
  std::atomic<int> count = 0;
  const ScheduledThread forker([&] {
    interrupt_later();
    EXPECT_TRUE(succeeds_in_child([] { return true; }));
  });
  for (int i = 0; i < 4; ++i) engine.push({}, [&] { ++count; });
  wait_until([&] { return count == 4; });
}

TENSAN_EXPLORE(Fork, BesideAnyProgram) {
  Engine engine(any_engine());
  const ScheduledThread forker([&] {
    interrupt_later();
    EXPECT_TRUE(succeeds_in_child([&] {
      const bool is_working = works(engine);
      drain(engine);
      return is_working;
    }));
  });
  run_any_program(engine);
}

TENSAN_EXPLORE(Fork, FromTwoThreadsAtOnce) {
  Engine engine(any_engine());
  const auto count_and_fork = [&] {
    Counter counter(engine);
    counter.push(1);
    EXPECT_TRUE(succeeds_in_child([&] { return counter.carries_on(); }));
    EXPECT_TRUE(counter.carries_on());
  };
  const ScheduledThread other(count_and_fork);
  count_and_fork();
}

// Such a fork cannot wait for the other tasks, so the child loses those that are running.
TENSAN_EXPLORE(Fork, FromATask) {
  Engine engine(any_threaded_engine());
  const Var other = engine.new_var();
  const auto has_run = std::make_unique<std::atomic<bool>>(false);
  engine.push({.writes = {other}}, [&] {
    EXPECT_TRUE(works(engine));
    *has_run = true;
  });
  engine.push({}, [&] {
    interrupt_later();
    EXPECT_TRUE(succeeds_in_child([&] {
      const std::string outcome = message_of([&] { engine.wait(other); });
      return (*has_run || contains(outcome, "unfinished on another thread")) && works(engine);
    }));
  });
  engine.wait_all();
}

TENSAN_EXPLORE(Fork, BesideALoopOfAnOutsideThread) {
  Engine engine(any_threaded_engine());
  const ScheduledThread looper([&] {
    const EngineScope scope(engine);
    parallel_for(0, 4, 1, [](int64_t, int64_t) { step(); });
  });
  interrupt_later();
  EXPECT_TRUE(succeeds_in_child([&] { return works(engine); }));
}

TENSAN_EXPLORE(Fork, WhileOtherThreadsCreateAndDestroyEngines) {
  const auto live_briefly = [] {
    Engine engine(any_engine());
    Counter counter(engine);
    return counter.carries_on();
  };
  const ScheduledThread first([&] { EXPECT_TRUE(live_briefly()); });
  const ScheduledThread second([&] { EXPECT_TRUE(live_briefly()); });
  interrupt_later();
  EXPECT_TRUE(succeeds_in_child(live_briefly));
}

TENSAN_EXPLORE(Fork, WhileATaskWaitsForAnotherEngine) {
  Engine first(any_engine());
  Engine second(any_engine());
  Engine& outer = choose(2) == 0 ? first : second;
  Engine& inner = &outer == &first ? second : first;
  const ScheduledThread forker([&] {
    interrupt_later();
    EXPECT_TRUE(succeeds_in_child([&] { return works(outer) && works(inner); }));
  });
  outer.push({}, [&inner] { EXPECT_TRUE(works(inner)); });
  outer.wait_all();
}

TENSAN_EXPLORE(Fork, BesideAWaitLeavesTheErrorForTheChildsOwnWait) {
  Engine engine(any_engine());
  const Var var = engine.new_var();
  Completion gate = hold(engine, {.writes = {var}});
  engine.push({.writes = {var}}, [] { throw Error("failed"); });
  const ScheduledThread waiter([&] { EXPECT_ERROR(engine.wait(var), "failed"); });
  interrupt_later();
  EXPECT_TRUE(succeeds_in_child([&] {
    gate.done();
    return message_of([&] { engine.wait(var); }) == "failed";
  }));
  gate.done();
}

TENSAN_EXPLORE(Fork, InAChildDoesNotStartTheInheritedTasks) {
  Engine engine(any_threaded_engine());
  std::atomic<int> count = 0;
  for (int i = 0; i < 4; ++i) engine.push({}, [&] { ++count; });
  EXPECT_TRUE(succeeds_in_child([&] {
    const int in_parent = count;
    const bool has_forked = succeeds_in_child([] { return true; });
    wait_until_idle();
    return has_forked && count == in_parent;
  }));
  engine.wait_all();
}

TENSAN_EXPLORE(Fork, WhileOtherThreadsUseThePoolAndTheUnwinder) {
  const auto use_them = [] {
    const internal::PoolBlock block(100);
    return !StackTrace::capture().empty();
  };
  const ScheduledThread other([&] { EXPECT_TRUE(use_them() && use_them()); });
  interrupt_later();
  EXPECT_TRUE(succeeds_in_child(use_them));
}

}  // namespace
}  // namespace tensan::test
