// Starting, stopping and failing while work is in flight.

#include <array>
#include <cstdio>
#include <cstdlib>

#include "tensan/tensor/tensor.h"
#include "tests/support/engines.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

using Lifetime = testing::TestWithParam<std::string>;
TENSAN_TEST_ON(Lifetime, schedulers());

TEST_P(Lifetime, DestructionFinishesTheWork) {
  for (int tasks = 0; tasks < 60; ++tasks) {
    int count = 0;
    std::jthread finisher;
    {
      Engine engine(parse_options(GetParam()));
      const Var var = engine.new_var();
      engine.push_async({.writes = {var}}, [&](Completion completion) {
        finisher = std::jthread([own = std::move(completion)]() mutable { own.done(); });
      });
      for (int i = 0; i < tasks; ++i) engine.push({.writes = {var}}, [&] { ++count; });
    }
    ASSERT_EQ(count, tasks);
  }
}

TEST_P(Lifetime, DataIsDeletedInFlight) {
  Engine engine(parse_options(GetParam()));
  std::atomic<int> total = 0;
  for (int round = 0; round < 500; ++round) {
    const Var var = engine.new_var();
    auto owner = std::make_unique<int>(0);
    int* value = owner.get();
    engine.push({.writes = {var}}, [value] { *value = 2; });
    for (int i = 0; i < 3; ++i) engine.push({.reads = {var}}, [&, value] { total += *value; });
    engine.delete_var(var, [owner = std::move(owner)] {});
  }
  engine.wait_all();
  EXPECT_EQ(total, 3000);
}

TEST_P(Lifetime, ErrorsRaceWithWaits) {
  Engine engine(parse_options(GetParam()));
  for (int round = 0; round < 50; ++round) {
    const Var var = engine.new_var({.keep_error = true});
    engine.push({.writes = {var}}, [] { throw Error("seen by all"); });
    std::array<std::jthread, 3> waiters;
    for (std::jthread& waiter : waiters) {
      waiter = std::jthread([&] { EXPECT_ERROR(engine.wait(var), "seen by all"); });
    }
    waiters = {};
    engine.delete_var(var);
  }
}

using LifetimeDeathTest = Lifetime;
TENSAN_TEST_ON(LifetimeDeathTest, schedulers());

TEST_P(LifetimeDeathTest, ExitFinishesPendingWorkAndStaticTensorsOutliveIt) {
  const auto exit_early = [&] {
    setenv("TENSAN_OPTIONS", GetParam().c_str(), 1);
    static Tensor counter;  // Destroyed after the engine's exit handler has run.
    counter = Tensor::zeros(DType::kInt32, {});
    for (int i = 0; i < 2000; ++i) {
      default_engine().push({.writes = {counter.var()}}, [] { ++*counter.data<int32_t>(); });
    }
    default_engine().push({.reads = {counter.var()}},
                          [] { std::fprintf(stderr, "count %d", *counter.data<int32_t>()); });
    std::exit(0);
  };
  EXPECT_EXIT(exit_early(), testing::ExitedWithCode(0), "^count 2000$");
}

TEST_P(LifetimeDeathTest, ATaskMayCallExit) {
  const auto exit_in_task = [&] {
    setenv("TENSAN_OPTIONS", GetParam().c_str(), 1);
    default_engine().push({}, [] { std::exit(5); });
    default_engine().wait_all();
  };
  EXPECT_EXIT(exit_in_task(), testing::ExitedWithCode(5), "^(tensan: to replay[^\n]*\n)?$");
}

TEST(TwoEngines, AnAuditEngineHidesNothingOfAnother) {
  const Engine audit(parse_options("engine=audit"));
  Engine threaded(parse_options("engine=threaded"));
  const EngineScope scope(threaded);
  for (int round = 0; round < 100; ++round) {
    // A worker frees the memory, ordered after this thread's read by the deletion alone.
    EXPECT_EQ(Tensor::full(DType::kFloat32, {1}, round).item(), round);
  }
}

}  // namespace
}  // namespace tensan::test
