#include <cstdlib>

#include "tensan/engine/parallel_for.h"
#include "tests/support/engines.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

using NestedWait = EngineTest;
TENSAN_TEST_ON(NestedWait, schedulers());

TEST(ExitDeathTest, DoesNotWaitForATaskThatWaitsForACompletion) {
  const auto exit_early = [] {
    Engine& engine = default_engine();
    const Var never = engine.new_var();
    static const Completion* const kHandle = new Completion(push_held(engine, {.writes = {never}}));
    engine.push({}, [&engine, never] { engine.wait(never); });
    std::exit(kHandle != nullptr ? 3 : 0);
  };
  EXPECT_EXIT(exit_early(), testing::ExitedWithCode(3), "^$");
}

// Pushes two tasks and waits for them, recursively.
int fibonacci(Engine& engine, int n) {
  if (n < 2) return n;
  const Var left = engine.new_var();
  const Var right = engine.new_var();
  int x = 0;
  int y = 0;
  engine.push({.writes = {left}}, [&] { x = fibonacci(engine, n - 1); });
  engine.push({.writes = {right}}, [&] { y = fibonacci(engine, n - 2); });
  engine.wait(right);
  engine.wait(left);
  return x + y;
}

TEST_P(NestedWait, OneThatCanFinishDoes) { EXPECT_EQ(fibonacci(engine, 12), 144); }

TEST_P(NestedWait, RethrowsInsideTheTask) {
  const Var inner = engine.new_var();
  engine.push({}, [&] {
    engine.push({.writes = {inner}}, [] { throw Error("inner"); });
    EXPECT_ERROR(engine.wait(inner), "inner");
  });
  EXPECT_NO_THROW(engine.wait_all());
}

TEST_P(NestedWait, MayAwaitAHandleThatALaterTaskUses) {
  const Var var = engine.new_var();
  bool completed = false;
  engine.push({}, [&] {
    engine.push_async({.writes = {var}}, [&](Completion own) {
      engine.push({}, [&, own = std::move(own)]() mutable {
        completed = true;
        own.done();
      });
    });
    engine.wait(var);
    EXPECT_TRUE(completed);
  });
  engine.wait_all();
}

TEST_P(NestedWait, MayAwaitAHandleWhileALaterTaskWaitsForThisOne) {
  const Var io = engine.new_var();
  const Var own = engine.new_var();
  Completion handle = push_held(engine, {.writes = {io}});
  bool finished = false;
  engine.push({.writes = {own}}, [&] {
    engine.push({}, [&] {
      engine.push({}, [&] { handle.done(); });
      engine.wait(own);
      EXPECT_TRUE(finished);
    });
    engine.wait(io);
    finished = true;
  });
  engine.wait_all();
}

TEST_P(NestedWait, WorksInsideALoopThatOccupiesEveryWorker) {
  std::vector<int> results(32);
  const auto loop = [&] {
    parallel_for(0, 32, 1, [&](int64_t i, int64_t) {
      results[static_cast<size_t>(i)] = fibonacci(engine, 5);
    });
  };
  loop();
  EXPECT_EQ(results, std::vector<int>(32, 5));
  results.assign(32, 0);
  engine.push({}, loop);
  engine.wait_all();
  EXPECT_EQ(results, std::vector<int>(32, 5));
}

using NestedWaitDeathTest = testing::TestWithParam<std::string>;
TENSAN_TEST_ON(NestedWaitDeathTest, schedulers());

TEST_P(NestedWaitDeathTest, WaitingForADependentIsReported) {
  const auto deadlock = [&] {
    Engine engine(parse_options(GetParam()));
    const Var own = engine.new_var();
    const Var result = engine.new_var({.name = "result"});
    engine.push({.name = "outer", .writes = {own}}, [&] {
      engine.push({.reads = {own}, .writes = {result}}, [] {});
      engine.wait(result);
    });
    engine.wait_all();
  };
  EXPECT_EXIT(deadlock(), testing::ExitedWithCode(66),
              "wait-in-task\ntask 'outer' waits for variable 'result'.*nested_wait_test.cpp");
}

TEST_P(NestedWaitDeathTest, ACycleOfWaitsIsReported) {
  const auto deadlock = [&] {
    Engine engine(parse_options(GetParam()));
    const Var a = engine.new_var();
    const Var b = engine.new_var();
    engine.push({.name = "first", .writes = {a}}, [&] {
      engine.push({.name = "second", .writes = {b}}, [&] { engine.wait(a); });
      engine.wait(b);
    });
    engine.wait_all();
  };
  EXPECT_EXIT(deadlock(), testing::ExitedWithCode(66), "wait-in-task\ntask '(first|second)'");
}

TEST_P(NestedWaitDeathTest, WithoutHaltingTheWaitThrows) {
  const auto recover = [&] {
    setenv("TENSAN_OPTIONS", "halt_on_error=0", 1);
    {
      Engine engine(parse_options(GetParam()));
      const Var own = engine.new_var();
      engine.push({.writes = {own}}, [&] { engine.wait(own); });
      std::fputs(message_of([&] { engine.wait(own); }).insert(0, "caught: ").c_str(), stderr);
      engine.push({}, [&] { engine.wait_all(); });
      std::fputs(message_of([&] { engine.wait_all(); }).insert(0, "caught: ").c_str(), stderr);
    }
    std::exit(0);
  };
  EXPECT_EXIT(recover(), testing::ExitedWithCode(66),
              "caught: task '' waits for variable #0.*caught: task '' calls wait_all");
}

}  // namespace
}  // namespace tensan::test
