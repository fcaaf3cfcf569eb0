#include <unistd.h>

#include "tests/support/child.h"
#include "tests/support/engines.h"

namespace tensan::test {
namespace {

using HangDeathTest = testing::TestWithParam<std::string>;
TENSAN_TEST_ON(HangDeathTest, schedulers());

void stick() {
  while (true) pause();
}

TEST_P(HangDeathTest, NamesTheRunningTasksAndWhatTheBlockedOnesWaitFor) {
  const auto hang = [&] {
    Engine engine(parse_options(GetParam() + ":hang_timeout_s=0.5"));
    const Var batch = engine.new_var({.name = "batch"});
    const Var loss = engine.new_var({.name = "loss"});
    engine.push({.name = "load", .writes = {batch}}, [&] {
      engine.push({.name = "train", .reads = {batch}, .writes = {loss}}, [] {});
      stick();
    });
    engine.wait_all();
  };
  EXPECT_EXIT(hang(), testing::ExitedWithCode(66),
              "tensan: hang\nno task has started or finished for 0.5 s\n  running: task 'load'\n"
              "  blocked: task 'train' waits to read variable 'batch', behind task 'load'\n.*"
              "task 'load' was pushed here:\n[^\n]*hang_test.cpp");
}

TEST_P(HangDeathTest, NamesAnUnusedCompletionHandleAndTheWaitBehindIt) {
  const auto hang = [&] {
    Engine engine(parse_options(GetParam() + ":hang_timeout_s=0.5"));
    const Var file = engine.new_var({.name = "file"});
    const Completion forgotten = push_held(engine, {.name = "read", .writes = {file}});
    engine.wait(file);
  };
  EXPECT_EXIT(hang(), testing::ExitedWithCode(66),
              "unfinished: task 'read' waits for its completion handle.*"
              "blocked: a call of wait waits for variable 'file', behind task 'read'");
}

TEST(ForkedHangDeathTest, IsStillReportedInAForkedChild) {
  const auto hang_in_child = [] {
    Engine engine(parse_options("hang_timeout_s=0.2"));
    const auto result = succeeds_in_child([&] {
      engine.push({.name = "in child"}, stick);
      engine.wait_all();
      return true;
    });
    std::fputs(result.message(), stderr);
    _exit(0);
  };
  EXPECT_EXIT(hang_in_child(), testing::ExitedWithCode(0), "task 'in child'.*exit status 66");
}

using NoHang = testing::TestWithParam<std::string>;
TENSAN_TEST_ON(NoHang, schedulers());

TEST_P(NoHang, WhileIdleOrSlowButMoving) {
  using namespace std::chrono_literals;
  Engine engine(parse_options(GetParam() + ":hang_timeout_s=0.5"));
  const Var var = engine.new_var();
  int count = 0;
  for (int i = 0; i < 70; ++i) {
    engine.push({.writes = {var}}, [&] {
      std::this_thread::sleep_for(10ms);
      ++count;
    });
  }
  engine.wait(var);
  Completion unhurried = push_held(engine, {});
  std::this_thread::sleep_for(700ms);
  unhurried.done();
  EXPECT_EQ(count, 70);
}

}  // namespace
}  // namespace tensan::test
