// What holds only for the libunwind back end.

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "tensan/diag/stack_trace.h"
#include "tests/support/alone.h"

namespace tensan {
namespace {

// The first thread stands for one that is preempted early in the process's first trace.
TEST(Libunwind, ATraceJustAfterAnotherThreadSetItUpIsNoRace) {
  const test::Outcome outcome = test::run_alone("", [] {
    std::atomic<bool> set_up = false;
    const std::jthread first([&] {
      unw_set_caching_policy(unw_local_addr_space, UNW_CACHE_GLOBAL);
      set_up.store(true, std::memory_order_relaxed);  // Orders nothing for TSan.
    });
    while (!set_up.load(std::memory_order_relaxed)) std::this_thread::yield();
    if (StackTrace::capture().empty()) std::_Exit(1);
  });
  EXPECT_TRUE(outcome.exited_with(0));
}

}  // namespace
}  // namespace tensan
