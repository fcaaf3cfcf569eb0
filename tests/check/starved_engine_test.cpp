// What the audit's allocation check relies on, where it does not look: the threaded engine.

#include <atomic>
#include <stdexcept>

#include "tensan/engine/engine.h"
#include "tensan/tensor/probe.h"
#include "tests/support/errors.h"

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
      Probe::current = &probe;  // The worker stays starved after the task.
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

}  // namespace
}  // namespace tensan::test
