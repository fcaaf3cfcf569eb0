#include <future>
#include <optional>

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

TEST_P(Async, ABadUseOfAHandleIsRefusedAndChangesNothing) {
  const Var var = engine.new_var();
  EXPECT_ERROR(engine.push_async({.name = "t"}, {}), "task 't' has no body");
  Completion handle = push_held(engine, {.writes = {var}});
  EXPECT_ERROR(handle.fail(nullptr), "Completion::fail needs an exception");
  handle.done();
  EXPECT_ERROR(handle.fail(std::make_exception_ptr(42)), "is empty or has been used");
  EXPECT_NO_THROW(engine.wait(var));
}

TEST_P(Async, AssigningToAHandleDropsItsTask) {
  const Var first = engine.new_var();
  const Var second = engine.new_var();
  Completion handle = push_held(engine, {.name = "first", .writes = {first}});
  handle = push_held(engine, {.writes = {second}});
  EXPECT_ERROR(engine.wait(first), "task 'first' dropped its completion handle");

  Completion& same = handle;
  handle = std::move(same);
  Completion assigned;
  assigned = std::move(handle);
  assigned.done();
  EXPECT_NO_THROW(engine.wait(second));
}

TEST_P(Async, WhatTheBodyThrowsOutranksWhatTheHandleIsGiven) {
  const Var var = engine.new_var();
  const std::exception_ptr lesser = std::make_exception_ptr(42);
  engine.push_async({.writes = {var}}, [&](Completion own) {
    engine.push({}, [&, own = std::move(own)]() mutable { own.fail(lesser); });
    throw Error("the cause");
  });
  EXPECT_ERROR(engine.wait(var), "the cause");
  EXPECT_NO_THROW(engine.wait_all());
}

// The host would be reported for a missing wait, had it not held the handle.
TEST(AsyncUnderAudit, TheHostMayDoTheWorkAndPassTheHandleOn) {
  Engine engine(parse_options("engine=audit"));
  for (const bool assigns : {false, true}) {
    int value = 0;
    const Var var = engine.new_var({.memory = std::as_writable_bytes(std::span(&value, 1))});
    Completion stored;
    std::atomic<bool> is_stored = false;
    engine.push_async({.writes = {var}}, [&](Completion own) {
      stored = std::move(own);
      is_stored = true;
    });
    ASSERT_TRUE(is_stored);
    std::optional<Completion> handle;
    assigns ? handle.emplace() = std::move(stored) : handle.emplace(std::move(stored));
    engine.note_access(var);
    value = 1;
    std::thread([&] { handle->done(); }).join();
    EXPECT_NO_THROW(engine.wait(var));
    engine.delete_var(var);
  }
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
