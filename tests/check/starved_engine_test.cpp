// Allocation failures in the threaded engine, which the audit's allocation check does not cover.

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

#include "tensan/engine/engine.h"
#include "tensan/tensor/probe.h"
#include "tests/support/alone.h"
#include "tests/support/errors.h"
#include "tests/support/eventually.h"

namespace tensan::test {
namespace {

using internal::Probe;

void refuse_everything(Probe& probe) {
  probe.first_refused = 1;
  probe.last_refused = INT64_MAX;
}

TEST(StarvedEngine, PutsOffADeletionThatItCannotQueue) {
  Engine engine(parse_options("engine=threaded:push_traces=1"));
  const Var var = engine.new_var();
  std::atomic<bool> deleted = false;
  {
    Probe probe;
    refuse_everything(probe);
    const internal::ProbeScope scope(&probe);
    engine.delete_var(var, [&] { deleted = true; });
    EXPECT_GT(probe.allocations, 0);
  }
  engine.wait_all();
  EXPECT_TRUE(deleted);
}

TEST(StarvedEngine, ThrowsAFailureThatItCannotRecord) {
  Engine engine(parse_options("engine=threaded:workers=1"));
  const Var var = engine.new_var();
  Probe probe;
  refuse_everything(probe);
  for (int round = 0; round < 2; ++round) {
    engine.push({.writes = {var}}, [&] {
      Probe::current = &probe;  // The worker's allocations keep failing after the task.
      throw std::runtime_error("unrecorded");
    });
    EXPECT_THROW(engine.wait(var), std::bad_alloc);
  }
  bool ran = false;
  engine.push({.writes = {var}}, [&] {
    Probe::current = nullptr;
    ran = true;
  });
  engine.wait_all();
  EXPECT_TRUE(ran);
}

// A thread that was left behind would go on using the engine's freed memory.
TEST(StarvedEngine, LeavesNoThreadBehindIfItCannotStart) {
  const Outcome outcome = run_alone("", [] {
    const auto threads = [] {
      return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
    };
    const Engine first(parse_options("workers=1"));  // A sanitizer may start its own thread now.
    const auto threads_before = threads();

    // Limit the address space so that every stack fits except a worker's.
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t bytes = (pages * static_cast<rlim_t>(getpagesize())) + (rlim_t{1} << 30);
    const rlimit limit = {bytes, bytes};
    if (setrlimit(RLIMIT_AS, &limit) != 0) _exit(2);
    const std::string message = message_of(
        [] { const Engine engine(parse_options("worker_stack_kb=4194304:hang_timeout_s=1000")); });
    if (!contains(message, "cannot start a worker with worker_stack_kb=4194304")) _exit(3);
    if (!eventually([&] { return threads() == threads_before; })) _exit(4);
  });
  EXPECT_TRUE(outcome.exited_with(0));
}

}  // namespace
}  // namespace tensan::test
