#include <unistd.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <numeric>

#include "tests/support/engines.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

using Order = EngineTest;
TENSAN_TEST_ON(Order, schedulers());

TEST_P(Order, WritersRunInPushOrderWhateverTheirPriority) {
  const Var var = engine.new_var();
  std::vector<int> order;
  for (int i = 0; i < 1000; ++i) {
    engine.push({.writes = {var}, .priority = (i % 5) - 2}, [&, i] { order.push_back(i); });
  }
  engine.wait(var);
  std::vector<int> expected(1000);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(order, expected);
}

TEST_P(Order, ReadersSeeTheWriteBeforeThemAndNotTheOneAfter) {
  const Var var = engine.new_var();
  int value = 0;
  std::vector<int> seen(600);
  for (size_t i = 0; i < seen.size(); ++i) {
    if (i % 3 == 0) engine.push({.writes = {var}}, [&] { ++value; });
    engine.push({.reads = {var}}, [&, i] { seen[i] = value; });
  }
  engine.wait(var);
  for (size_t i = 0; i < seen.size(); ++i) ASSERT_EQ(seen[i], (i / 3) + 1);
}

TEST_P(Order, AVariableMayBeListedRepeatedly) {
  const Var var = engine.new_var();
  int value = 0;
  for (int i = 0; i < 100; ++i) {
    engine.push({.reads = {var, var, var}, .writes = {var, var}}, [&] { ++value; });
  }
  engine.wait(var);
  EXPECT_EQ(value, 100);
}

TEST_P(Order, ATaskMayUseManyVariables) {
  std::vector<Var> vars;
  std::vector<int> values(100);
  for (int& value : values) {
    vars.push_back(engine.new_var());
    engine.push({.writes = {vars.back()}}, [&] { value = 2; });
  }
  int sum = 0;
  engine.push({.reads = vars}, [&] { sum = std::reduce(values.begin(), values.end()); });
  engine.wait_all();
  EXPECT_EQ(sum, 200);
}

TEST_P(Order, WaitAllCoversTasksPushedByTasks) {
  const Var var = engine.new_var();
  int depth = 0;
  std::function<void()> descend = [&] {
    if (++depth < 20000) engine.push({.writes = {var}}, descend);
  };
  engine.push({.writes = {var}}, descend);
  engine.wait_all();
  EXPECT_EQ(depth, 20000);
}

TEST_P(Order, EachThreadsPushesKeepTheirOrder) {
  const Var var = engine.new_var();
  std::array<int, 4> next = {};
  int mistakes = 0;
  {
    std::vector<std::jthread> threads;
    for (int& mine : next) {
      threads.emplace_back([&] {
        for (int i = 0; i < 3000; ++i) {
          engine.push({.writes = {var}}, [&, i] { mistakes += mine++ == i ? 0 : 1; });
          if (i % 500 == 0) engine.wait(var);
        }
      });
    }
  }
  engine.wait_all();
  EXPECT_EQ(mistakes, 0);
  EXPECT_EQ(next, (std::array{3000, 3000, 3000, 3000}));
}

TEST_P(Order, DeletionFollowsEarlierUsers) {
  const Var var = engine.new_var();
  std::atomic<int> users = 0;
  int users_at_deletion = -1;
  for (int i = 0; i < 50; ++i) engine.push({.reads = {var}}, [&] { ++users; });
  engine.delete_var(var, [&] { users_at_deletion = users; });
  engine.wait_all();
  EXPECT_EQ(users_at_deletion, 50);
}

TEST_P(Order, CapturesAreReleasedBeforeAWaitReturns) {
  const Var var = engine.new_var();
  const auto shared = std::make_shared<int>();
  engine.push({.writes = {var}}, [shared, move_only = std::make_unique<int>()] {});
  engine.push({.writes = {var}}, [shared, large = std::array<char, 200>{}] { (void)large; });
  engine.wait(var);
  EXPECT_EQ(shared.use_count(), 1);
}

TEST_P(Order, BadVariablesAreRefusedAtTheCall) {
  const Var good = engine.new_var();
  const Var deleted = engine.new_var();
  engine.delete_var(deleted);
  engine.wait_all();
  engine.new_var();  // Takes the deleted one's slot.
  Engine other(parse_options("engine=naive"));

  EXPECT_ERROR(engine.push({.name = "t", .reads = {good, deleted}}, [] {}),
               "task 't' was given a variable that is deleted");
  EXPECT_ERROR(engine.push({.writes = {other.new_var()}}, [] {}), "belongs to another engine");
  EXPECT_ERROR(engine.wait(Var()), "wait was given a variable that did not come from new_var");
  EXPECT_ERROR(engine.delete_var(deleted), "delete_var was given");
  EXPECT_ERROR(engine.push({.name = "t"}, {}), "task 't' has no body");

  bool ran = false;
  engine.push({.writes = {good}}, [&] { ran = true; });
  engine.wait(good);
  EXPECT_TRUE(ran);
}

TEST(Variables, OwnOnlyWholePages) {
  Engine engine(parse_options("engine=naive"));
  const auto page = static_cast<size_t>(getpagesize());
  const std::unique_ptr<void, void (*)(void*)> block(std::aligned_alloc(page, 3 * page), std::free);
  const auto new_var = [&](size_t offset, size_t size, bool owns_pages = true) {
    const std::span memory(static_cast<std::byte*>(block.get()) + offset, size);
    return message_of([&] { engine.new_var({"x", false, memory, owns_pages}); });
  };
  const std::string accepted = message_of([] {});
  const std::string refused = "variable 'x' has owns_pages, but its memory is not whole pages of " +
                              std::to_string(page) + " bytes";
  EXPECT_EQ(new_var(page, 2 * page), accepted);
  EXPECT_EQ(new_var(1, page), refused);
  EXPECT_EQ(new_var(0, page + 1), refused);
  EXPECT_EQ(new_var(1, 1, /*owns_pages=*/false), accepted);
}

TEST(EngineScopes, Nest) {
  Engine outer(parse_options("engine=naive"));
  Engine inner(parse_options("engine=naive"));
  const EngineScope outer_scope(outer);
  {
    const EngineScope inner_scope(inner);
    EXPECT_EQ(&current_engine(), &inner);
  }
  EXPECT_EQ(&current_engine(), &outer);
}

TEST(Naive, ATaskRunsOnThePushingThreadBeforePushReturns) {
  Engine engine(parse_options("engine=naive"));
  std::thread::id runner;
  engine.push({}, [&] { runner = std::this_thread::get_id(); });
  EXPECT_EQ(runner, std::this_thread::get_id());
}

}  // namespace
}  // namespace tensan::test
