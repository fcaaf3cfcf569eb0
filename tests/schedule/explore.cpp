#include "tests/schedule/explore.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "tensan/base/descriptor.h"
#include "tensan/diag/stack_trace.h"
#include "tests/schedule/scheduler.h"
#include "tests/support/child.h"

namespace tensan::test {
namespace {

using Entry = Scheduler::Entry;

constexpr uint64_t kUsualSeeds = 120;

std::optional<uint64_t> setting(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::optional(std::stoull(text)) : std::nullopt;
}

// Every run starts from a copy of this process, so that a seed means the same whatever ran before.
// `steps` is an estimate on entry, and the run's length on return.
std::optional<Counterexample> run(const Scenario& scenario, uint64_t seed, uint64_t& steps) {
  const internal::Descriptor length(memfd_create("length", 0));
  const Outcome outcome = run_in_child([&] {
    static Scheduler scheduler(seed, steps);
    scenario();
    const uint64_t taken = Entry()->steps();
    Scheduler::stop();
    std::fflush(stdout);
    if (write(length.get(), &taken, sizeof taken) < 0 || testing::Test::HasFailure()) _exit(1);
  });
  if (outcome.status == 0 && pread(length.get(), &steps, sizeof steps, 0) > 0) return std::nullopt;
  return Counterexample{seed, outcome.exited_with(0).message()};
}

// Seed 0 measures how long a run is, which the others need in order to spread their choices.
std::optional<Counterexample> try_range(const Scenario& scenario, uint64_t first, uint64_t end) {
  StackTrace::capture();  // The unwinder is slow to start, and this way does so only once.
  uint64_t length = 1000;
  std::optional<Counterexample> failure = run(scenario, 0, length);
  for (uint64_t seed = std::max<uint64_t>(first, 1); seed < end && !failure; ++seed) {
    // A seed may choose a shorter or a longer program than seed 0 did.
    uint64_t steps = (length << (seed % 3)) / 2;
    failure = run(scenario, seed, steps);
  }
  return failure;
}

}  // namespace

std::optional<Counterexample> try_seed(const Scenario& scenario, uint64_t seed) {
  return try_range(scenario, seed, seed + 1);
}

std::optional<Counterexample> try_seeds(const Scenario& scenario, uint64_t seeds) {
  return try_range(scenario, 0, seeds);
}

void explore(const Scenario& scenario, uint64_t cost) {
  const std::optional<uint64_t> only = setting("TENSAN_TEST_SEED");
  const std::optional<Counterexample> failure =
      only ? try_seed(scenario, *only)
           : try_seeds(scenario,
                       (setting("TENSAN_TEST_SEEDS").value_or(kUsualSeeds) + cost - 1) / cost);
  if (!failure) return;
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  ADD_FAILURE() << fmt::format(
      "Seed {0} failed: {1}\nTo replay it:\n"
      "  TENSAN_TEST_SEED={0} {2} --gtest_filter={3}.{4}",
      failure->seed, failure->output, program_invocation_name, test.test_suite_name(), test.name());
}

uint64_t choose(uint64_t count) { return Entry()->choose(count); }

void step() { Entry()->step(); }

void wait_until(const std::function<bool()>& condition) {
  Entry()->block({.description = "a condition in the test", .condition = &condition});
}

void wait_until_idle() { Entry()->block({.description = "the others", .ends_when_idle = true}); }

void interrupt_later() { Entry()->interrupt_later(); }

std::chrono::nanoseconds simulated_time() { return Entry()->now(); }

void pass_time(std::chrono::nanoseconds duration) {
  const Entry scheduler;
  scheduler->block({.description = "time", .deadline = scheduler->now() + duration});
}

int other_threads(std::string_view prefix) { return Entry()->count_other_threads(prefix); }

// A Mutex starts with its pthread_mutex_t, which is the address that the scheduler sees.
Invariant::Invariant(internal::Mutex& mutex, const std::function<void()>& check) : mutex_(mutex) {
  Entry()->set_invariant(&mutex, [&mutex, check] {
    mutex.lock_for_fork();  // This thread may hold locks of any rank.
    check();
    mutex.unlock_after_fork();
  });
}

Invariant::~Invariant() { Entry()->clear_invariant(&mutex_); }

ScheduledThread::ScheduledThread(std::function<void()> body) : body_(std::move(body)) {
  const auto main = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  if (pthread_create(&handle_, nullptr, main, &body_) != 0) std::abort();
}

ScheduledThread::~ScheduledThread() { pthread_join(handle_, nullptr); }

}  // namespace tensan::test
