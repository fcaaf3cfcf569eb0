#include <memory>
#include <stdexcept>
#include <vector>

#include "tests/support/alone.h"
#include "tests/support/engines.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

class TaskError : public EngineTest {
 protected:
  const Var a = engine.new_var();
  const Var b = engine.new_var();
  const Var c = engine.new_var();
};
TENSAN_TEST_ON(TaskError, schedulers());

TEST_P(TaskError, SkipsDependentsOnlyAndKeepsItsType) {
  std::atomic<int> dependents = 0;
  bool bystander_ran = false;
  const Var input = engine.new_var();
  engine.push({.reads = {input}, .writes = {a}}, [] { throw std::out_of_range("first"); });
  engine.push({.reads = {a}, .writes = {b}}, [&] { ++dependents; });
  engine.push({.reads = {b}, .writes = {c}}, [&] { ++dependents; });
  engine.push({.writes = {input}}, [&] { bystander_ran = true; });

  engine.wait(input);
  EXPECT_TRUE(bystander_ran);
  EXPECT_THROW(engine.wait(c), std::out_of_range);
  EXPECT_THROW(engine.wait(a), std::out_of_range);
  EXPECT_EQ(dependents, 0);
}

TEST_P(TaskError, AVariableIsUsableAgainOnceAWaitHasThrown) {
  int runs = 0;
  engine.push({.writes = {a}}, [] { throw 42; });
  EXPECT_THROW(engine.wait(a), int);
  engine.push({.writes = {a}}, [&] { ++runs; });
  engine.wait(a);

  engine.push({.writes = {a, b}}, [] { throw 42; });
  EXPECT_THROW(engine.wait_all(), int);
  engine.push({.reads = {b}, .writes = {a}}, [&] { ++runs; });
  engine.wait_all();
  EXPECT_EQ(runs, 2);
}

TEST_P(TaskError, IsThrownAgainIfItSkipsATaskPushedAfterTheWait) {
  engine.push({.writes = {a, b}}, [] { throw Error("both"); });
  EXPECT_ERROR(engine.wait(a), "both");
  engine.push({.reads = {b}, .writes = {c}}, [] { FAIL(); });
  EXPECT_ERROR(engine.wait_all(), "both");
  EXPECT_NO_THROW(engine.wait_all());
}

TEST_P(TaskError, KeepErrorMakesItPermanent) {
  const Var kept = engine.new_var({.keep_error = true});
  engine.push({.writes = {kept}}, [] { throw Error("for good"); });
  EXPECT_ERROR(engine.wait_all(), "for good");
  EXPECT_ERROR(engine.wait(kept), "for good");
  engine.push({.reads = {kept}, .writes = {a}}, [] { FAIL(); });
  EXPECT_ERROR(engine.wait(a), "for good");
}

TEST_P(TaskError, WaitAllThrowsEachOnceInPushOrder) {
  engine.push({.writes = {a}}, [] { throw Error("first"); });
  engine.push({.writes = {b}}, [] { throw Error("second"); });
  engine.push({.priority = 1}, [] { throw Error("third"); });
  EXPECT_ERROR(engine.wait(b), "second");
  EXPECT_ERROR(engine.wait_all(), "first");
  EXPECT_ERROR(engine.wait_all(), "third");
  EXPECT_NO_THROW(engine.wait_all());
}

TEST_P(TaskError, ALongLogIsThrownInOrderAndForgiven) {
  constexpr int kFailures = 600;
  std::vector<Var> vars;
  for (int i = 0; i < kFailures; ++i) {
    vars.push_back(engine.new_var());
    engine.push({.writes = {vars.back()}, .priority = i % 7}, [i] { throw int{i}; });
  }
  for (size_t i = 0; i < vars.size(); i += 3) EXPECT_THROW(engine.wait(vars[i]), int);
  std::vector<int> expected;
  std::vector<int> thrown;
  for (int i = 0; i < kFailures; ++i) {
    if (i % 3 != 0) expected.push_back(i);
    try {
      engine.wait_all();
    } catch (int number) {
      thrown.push_back(number);
    }
  }
  EXPECT_EQ(thrown, expected);
  for (const Var var : vars) EXPECT_NO_THROW(engine.wait(var));
}

TEST_P(TaskError, ThrownExceptionsAreNotKept) {
  const auto token = std::make_shared<int>();
  for (int i = 0; i < 600; ++i) engine.push({}, [&] { throw std::shared_ptr(token); });
  for (int i = 0; i < 600; ++i) EXPECT_THROW(engine.wait_all(), std::shared_ptr<int>);
  EXPECT_LT(token.use_count(), 50);
}

TEST_P(TaskError, NorAreThoseThatAWaitForAVariableHasThrown) {
  const auto token = std::make_shared<int>();
  for (int i = 0; i < 10; ++i) {
    engine.push({.writes = {a}}, [&] { throw std::shared_ptr(token); });
    EXPECT_THROW(engine.wait(a), std::shared_ptr<int>);
  }
  EXPECT_LT(token.use_count(), 5);
}

TEST_P(TaskError, DeletionStillHappensAndTheErrorSurvivesIt) {
  bool deleted = false;
  engine.push({.writes = {a}}, [] { throw Error("before deletion"); });
  engine.delete_var(a, [&] { deleted = true; });
  EXPECT_ERROR(engine.wait_all(), "before deletion");
  EXPECT_TRUE(deleted);
  EXPECT_NO_THROW(engine.wait(engine.new_var({.keep_error = true})));
}

TEST(TaskErrorDeathTest, OneThatNobodyWaitedForIsReportedAtExit) {
  const auto lose = [] {
    default_engine().push({.name = "save"}, [] { throw std::runtime_error("disk full"); });
    std::exit(0);
  };
  EXPECT_EXIT(lose(), testing::ExitedWithCode(0),
              "WARNING: tensan: lost-error\ntask 'save'.*disk full");
}

TEST(LostError, SaysWhereItWasThrownAndPushedAndWhatToDo) {
  const Outcome outcome = run_alone("", [] {
    Engine engine(parse_options("engine=naive"));
    engine.push({.name = "save"}, [] { throw Error("disk full"); });
  });
  EXPECT_TRUE(outcome.exited_with(0));
  EXPECT_TRUE(
      outcome.says("lost-error\ntask 'save' failed, and no wait threw its error: disk full\n"
                   "thrown here:\n~error_test.cpp.*task 'save' was pushed here:\n~error_test.cpp.*"
                   "wait for a variable that the task writes, or call wait_all"));
}

}  // namespace
}  // namespace tensan::test
