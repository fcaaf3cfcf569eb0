#include <future>

#include "tests/support/engines.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

using Async = EngineTest;
TENSAN_TEST_ON(Async, schedulers());

TEST_P(Async, DependentsWaitForTheHandleAndOthersDoNot) {
  const Var held = engine.new_var();
  const Var started = engine.new_var();
  std::promise<Completion> handle;
  std::atomic<bool> dependent_ran = false;
  engine.push_async({.writes = {held}}, [&](Completion own) { handle.set_value(std::move(own)); });
  engine.push({.reads = {held}}, [&] { dependent_ran = true; });

  std::thread finisher([&] {
    Completion completion = handle.get_future().get();
    engine.push({.writes = {started}}, [] {});
    engine.wait(started);
    EXPECT_FALSE(dependent_ran);
    completion.done();
    EXPECT_ERROR(completion.done(), "has been used");
  });
  engine.wait(held);
  EXPECT_TRUE(dependent_ran);
  finisher.join();
}

TEST_P(Async, AFailureReachesTheWait) {
  const Var var = engine.new_var();
  engine.push_async({.writes = {var}}, [](Completion completion) {
    completion.fail(std::make_exception_ptr(Error("disk on fire")));
  });
  EXPECT_ERROR(engine.wait(var), "disk on fire");
}

TEST_P(Async, ADroppedHandleIsAnErrorAtTheWait) {
  const Var var = engine.new_var();
  engine.push_async({.name = "load", .writes = {var}}, [](Completion) {});
  EXPECT_ERROR(engine.wait(var), "task 'load' dropped its completion handle");
}

TEST_P(Async, AnExceptionExplainsTheHandleThatItDropped) {
  const Var var = engine.new_var();
  engine.push_async({.writes = {var}}, [](Completion) { throw Error("the cause"); });
  EXPECT_ERROR(engine.wait(var), "the cause");
  EXPECT_NO_THROW(engine.wait_all());
}

TEST_P(Async, APusherIsNotHeldBackForWorkThatAwaitsIt) {
  const Var var = engine.new_var();
  Completion handle = push_held(engine, {.writes = {var}});
  int count = 0;
  for (int i = 0; i < 12000; ++i) engine.push({.writes = {var}}, [&] { ++count; });
  handle.done();
  engine.wait(var);
  EXPECT_EQ(count, 12000);
}

}  // namespace
}  // namespace tensan::test
