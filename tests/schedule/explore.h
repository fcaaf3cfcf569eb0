// Tests that run once for each of many schedules.
#pragma once

#include <gtest/gtest.h>
#include <pthread.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tensan/base/sync/mutex.h"

namespace tensan::test {

using Scenario = std::function<void()>;

struct Counterexample {
  uint64_t seed;
  std::string output;
};

// Runs `scenario` under the Scheduler, in a new process. It fails if an expectation does, if it
// deadlocks or crashes, or if a sanitizer reports.
std::optional<Counterexample> try_seed(const Scenario& scenario, uint64_t seed);
std::optional<Counterexample> try_seeds(const Scenario& scenario, uint64_t seeds);

// Fails the test, with the command that replays the failure, if any seed fails. A scenario with
// `cost` n gets an nth of the seeds. TENSAN_TEST_SEEDS sets how many, and TENSAN_TEST_SEED picks
// one.
void explore(const Scenario& scenario, uint64_t cost = 1);

// The cost of a scenario that has nothing to gain from other schedules.
inline constexpr uint64_t kOneSeed = 120;

// The rest is for use inside a scenario.

// A number below `count`, which the seed chooses.
uint64_t choose(uint64_t count);

// Lets another thread run here.
void step();

// Unlike a lock or a wait of the engine's, these two order nothing as far as TSan can tell.
void wait_until(const std::function<bool()>& condition);
void wait_until_idle();  // Until every other thread is blocked.

// Returns at a random step of the other threads.
void interrupt_later();

std::chrono::nanoseconds simulated_time();
void pass_time(std::chrono::nanoseconds duration);

// How many other threads are alive whose names start with `prefix`. A thread has its creator's name
// until it has run.
int other_threads(std::string_view prefix = "");

// While this exists, `check` is called with `mutex` held, each time that a thread has let go of it.
class Invariant {
 public:
  Invariant(internal::Mutex& mutex, const std::function<void()>& check);
  Invariant(const Invariant&) = delete;
  Invariant& operator=(const Invariant&) = delete;
  ~Invariant();

 private:
  internal::Mutex& mutex_;
};

// A std::jthread is started inside libstdc++, where the scheduler does not see it.
class ScheduledThread {
 public:
  explicit ScheduledThread(std::function<void()> body);
  ScheduledThread(const ScheduledThread&) = delete;
  ScheduledThread& operator=(const ScheduledThread&) = delete;
  ~ScheduledThread();

 private:
  std::function<void()> body_;
  pthread_t handle_ = {};
};

}  // namespace tensan::test

// Defines a test whose body is a scenario for explore().
#define TENSAN_EXPLORE(suite, name, ...)                                          \
  void explore_##suite##_##name();                                                \
  TEST(suite, name) {                                                             \
    ::tensan::test::explore(explore_##suite##_##name __VA_OPT__(, ) __VA_ARGS__); \
  }                                                                               \
  void explore_##suite##_##name()
