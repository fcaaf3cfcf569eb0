// A thread that pushes faster than the tasks finish is held back, as docs/engine.md says.

#include "tests/schedule/scenarios.h"

namespace tensan::test {
namespace {

using namespace std::chrono_literals;

// A push that blocked.
struct Delay {
  int pushed;
  int milliseconds;
};

std::vector<Delay> delays_of_pushes(Engine& engine, const TaskSpec& spec, int count) {
  std::vector<Delay> delays;
  for (int pushed = 1; pushed <= count; ++pushed) {
    const auto start = simulated_time();
    engine.push(spec, [] {});
    const auto milliseconds = static_cast<int>((simulated_time() - start) / 1ms);
    if (milliseconds >= 10) delays.push_back({pushed, milliseconds});
  }
  return delays;
}

// It must be woken when they catch up, and not by running out of patience.
TENSAN_EXPLORE(AFastPusher, IsHeldBackUntilTheTasksCatchUp, /*cost=*/12) {
  Engine engine(quick_options("workers=1"));
  std::atomic<int> finished = 0;
  std::chrono::nanoseconds longest_push = 0ns;
  int greatest_lead = 0;
  for (int pushed = 1; pushed <= 1600; ++pushed) {
    const auto start = simulated_time();
    engine.push({}, [&] {
      if (finished++ == 0) wait_until_idle();
    });
    longest_push = std::max(longest_push, simulated_time() - start);
    greatest_lead = std::max(greatest_lead, pushed - finished);
  }
  engine.wait_all();
  EXPECT_LE(greatest_lead, 1024 + 256);
  EXPECT_LT(longest_push, 50ms);
}

TENSAN_EXPLORE(AFastPusher, ResumesWhenHalfOfTheLimitIsLeft, /*cost=*/30) {
  Engine engine(quick_options("workers=1"));
  const auto task_time = choose(2) == 0 ? 7ms : 110ms;
  std::atomic<int> finished = 0;
  const auto push_and_count = [&](int tasks) {
    for (int i = 0; i < tasks; ++i) {
      engine.push({}, [&] {
        if (finished < 800) pass_time(task_time);
        ++finished;
      });
    }
    return finished.load();
  };
  const ScheduledThread later([&] {
    wait_until_idle();
    EXPECT_EQ(push_and_count(256), 1024 + 256 - 512);
  });
  EXPECT_EQ(push_and_count(1024), 1024 - 512);
  pass_time(1000s);
}

TENSAN_EXPLORE(AFastPusher, IsLetGoSoonIfNoTaskCanRun, kOneSeed) {
  Engine engine(quick_options("workers=1"));
  const Var var = engine.new_var();
  Completion handle = hold(engine, {.writes = {var}});
  const std::vector<Delay> delays = delays_of_pushes(engine, {.reads = {var}}, 9600);
  handle.done();
  ASSERT_EQ(delays.size(), 2U);
  EXPECT_NEAR(delays[0].pushed, 1024, 256);
  EXPECT_EQ(delays[1].pushed - delays[0].pushed, 8192);
  for (const Delay& delay : delays) EXPECT_NEAR(delay.milliseconds, 50, 5);
}

// The earlier tasks take the engine's counters beyond 16 bits.
TENSAN_EXPLORE(AFastPusher, IsLetGoAfterASecondIfATaskIsRunning, kOneSeed) {
  Engine engine(quick_options("workers=1"));
  engine.push({}, [&] {
    for (int i = 0; i < 1 << 16; ++i) engine.push({}, [] {});
  });
  engine.wait_all();
  engine.push({}, [] { pass_time(10s); });
  wait_until_idle();
  const std::vector<Delay> delays = delays_of_pushes(engine, {}, 1400);
  ASSERT_EQ(delays.size(), 1U);
  EXPECT_NEAR(delays[0].pushed, 1024, 256);
  EXPECT_NEAR(delays[0].milliseconds, 1000, 25);
}

TENSAN_EXPLORE(AFastPusher, HasALongerLeadOnASerialScheduler, kOneSeed) {
  Engine engine(quick_options("engine=naive"));
  const Var var = engine.new_var();
  Completion handle = hold(engine, {.writes = {var}});
  const std::vector<Delay> delays = delays_of_pushes(engine, {.reads = {var}}, 9600);
  handle.done();
  ASSERT_EQ(delays.size(), 1U);
  EXPECT_NEAR(delays[0].pushed, 8192 + 1024, 256);
}

TENSAN_EXPLORE(AFastPusher, IsNeverHeldBackInsideATask, kOneSeed) {
  Engine engine(quick_options("workers=1"));
  engine.push({}, [&] { EXPECT_TRUE(delays_of_pushes(engine, {}, 1400).empty()); });
  engine.wait_all();
}

}  // namespace
}  // namespace tensan::test
