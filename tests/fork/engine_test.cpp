// TSan checks a child only if the engine's workers were the only other threads at the fork.
// Otherwise it checks only the parent, and the presets without TSan run the test in full.

#include <unistd.h>

#include <array>
#include <cstdlib>

#include "tests/fork/workload.h"
#include "tests/support/child.h"
#include "tests/support/engines.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

class Fork : public EngineTest {
 protected:
  void fork_and_carry_on() {
    EXPECT_TRUE(succeeds_in_child([&] { return work.carries_on(); }));
    EXPECT_TRUE(work.carries_on());
  }

  Workload work{engine};
};
TENSAN_TEST_ON(Fork, schedulers_and_back_ends());

TEST_P(Fork, WhenIdle) {
  fork_and_carry_on();
  fork_and_carry_on();
}

TEST_P(Fork, WithWorkInFlight) {
  for (int round = 0; round < 5; ++round) {
    work.push(200);
    fork_and_carry_on();
  }
}

TEST_P(Fork, AgainInTheChild) {
  work.push(50);
  EXPECT_TRUE(succeeds_in_child([&] {
    work.push(50);
    return succeeds_in_child([&] { return work.carries_on(); }) && work.carries_on();
  }));
  EXPECT_TRUE(work.carries_on());
}

TEST_P(Fork, WhileAnotherThreadPushesAndWaits) {
  const std::jthread pusher([&](const std::stop_token& stop) {
    Workload own(engine);
    while (!stop.stop_requested()) EXPECT_TRUE(own.carries_on());
  });
  for (int round = 0; round < 10; ++round) fork_and_carry_on();
}

TEST_P(Fork, FromTwoThreadsAtOnce) {
  std::array<std::jthread, 2> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Workload own(engine);
      for (int round = 0; round < 10; ++round) {
        own.push(20);
        EXPECT_TRUE(succeeds_in_child([&] { return own.carries_on(); }));
      }
      EXPECT_TRUE(own.carries_on());
    });
  }
}

TEST_P(Fork, FromTasksToExec) {
  std::atomic<int> successes = 0;
  for (int i = 0; i < 6; ++i) {
    work.push(20);
    engine.push({}, [&] {
      const auto exec = [] { return execlp("true", "true", nullptr) == 0; };
      successes += succeeds_in_child(exec) ? 1 : 0;
    });
  }
  fork_and_carry_on();
  engine.wait_all();
  EXPECT_EQ(successes, 6);
}

TEST_P(Fork, AnOutstandingCompletionNeverHangsTheChild) {
  const Var var = engine.new_var();
  Completion handle = push_held(engine, {.name = "load", .writes = {var}});

  EXPECT_TRUE(succeeds_in_child([&] {
    return !!contains(message_of([&] { engine.wait(var); }), "task 'load' was unfinished");
  }));
  EXPECT_TRUE(succeeds_in_child([&] {
    handle.done();
    engine.wait(var);
    return true;
  }));
  handle.done();
  engine.wait(var);
}

// A fork handler that calls setenv can crash threads that are reading the environment.
TEST_P(Fork, NeverEditsTheEnvironment) {
  const auto snapshot = [] {
    std::vector<std::pair<const char*, std::string>> entries;
    for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry, *entry);
    return std::pair(environ, entries);
  };
  const auto before = snapshot();
  const std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) ASSERT_TRUE(snapshot() == before);
  });
  for (int round = 0; round < 5; ++round) {
    work.push(20);
    EXPECT_TRUE(succeeds_in_child([&] { return work.carries_on() && snapshot() == before; }));
  }
  EXPECT_TRUE(snapshot() == before);
}

TEST(ForkWorkers, TheChildHasItsFullPoolAgain) {
  Engine engine(parse_options("workers=3"));
  const auto three_at_once = [&] {
    Rendezvous rendezvous(3);
    std::atomic<int> met = 0;
    for (int i = 0; i < 3; ++i) engine.push({}, [&] { met += rendezvous.meet() ? 1 : 0; });
    engine.wait_all();
    return met == 3;
  };
  EXPECT_TRUE(three_at_once());
  EXPECT_TRUE(succeeds_in_child(three_at_once));
  EXPECT_TRUE(three_at_once());
}

}  // namespace
}  // namespace tensan::test
