#include <csignal>
#include <cstdlib>
#include <set>

#include "tensan/diag/report.h"
#include "tests/support/engines.h"

namespace tensan::test {
namespace {

// The order in which independent tasks run, as a string of their letters.
std::string order_for(int64_t seed, int tasks) {
  Engine engine({.engine = EngineKind::kShuffle, .seed = seed});
  std::string order;
  for (int i = 0; i < tasks; ++i) engine.push({}, [&, i] { order += static_cast<char>('a' + i); });
  engine.wait_all();
  return order;
}

TEST(Shuffle, ASeedGivesOneOrderEverywhere) {
  for (int seed = 0; seed < 40; ++seed) EXPECT_EQ(order_for(seed, 20), order_for(seed, 20));
  EXPECT_NE(order_for(2, 20), order_for(6, 20));
  // A seed from someone else's failure must replay it, whatever the compiler and the processor.
  EXPECT_EQ(order_for(2, 12), "kebdjcgaifhl");
  EXPECT_EQ(order_for(3, 12), "abcdefhiklgj");
}

TEST(Shuffle, Seed0RunsTheLatestFirst) { EXPECT_EQ(order_for(0, 5), "edcba"); }

TEST(Shuffle, EachTaskIsStarvedInTurn) {
  EXPECT_EQ(order_for(1, 4), "bcda");
  EXPECT_EQ(order_for(5, 4), "acdb");
  EXPECT_EQ(order_for(9, 4), "abdc");
}

TEST(Shuffle, SeedsReachEveryLegalOrder) {
  std::set<std::string> orders;
  for (int seed = 0; seed < 400; ++seed) orders.insert(order_for(seed, 4));
  EXPECT_EQ(orders.size(), 24U);
}

TEST(Shuffle, ReachesEveryOrderOfWhatATaskWaitsFor) {
  std::set<std::string> orders;
  for (int seed = 0; seed < 80; ++seed) {
    Engine engine({.engine = EngineKind::kShuffle, .seed = seed});
    const Var shared = engine.new_var();
    std::string order;
    engine.push({}, [&] {
      for (const char letter : {'a', 'b', 'c'}) {
        engine.push({.reads = {shared}}, [&order, letter] { order += letter; });
      }
      engine.wait(shared);
    });
    engine.wait_all();
    orders.insert(order);
  }
  EXPECT_EQ(orders.size(), 6U);
}

TEST(Shuffle, ALongQueueRunsBeforeAnyWait) {
  Engine engine(parse_options("engine=shuffle"));
  int count = 0;
  for (int i = 0; i < 20000; ++i) engine.push({}, [&] { ++count; });
  EXPECT_NEAR(20000 - count, 8192, 256);
  engine.wait_all();
}

TEST(Shuffle, OnlyEveryFourthSeedRunsTasksBetweenPushes) {
  for (int seed = 0; seed < 8; ++seed) {
    Engine engine({.engine = EngineKind::kShuffle, .seed = seed});
    int count = 0;
    int greatest_backlog = 0;
    for (int pushed = 1; pushed <= 30; ++pushed) {
      engine.push({}, [&] { ++count; });
      greatest_backlog = std::max(greatest_backlog, pushed - count);
    }
    EXPECT_EQ(count > 0, seed % 4 == 3);
    EXPECT_GT(greatest_backlog, 1);
    engine.wait_all();
  }
}

void run_then(void (*ending)()) {
  setenv("TENSAN_OPTIONS", "seed=7:engine=shuffle:workers=3", 1);
  default_engine().push({}, ending);
  default_engine().wait_all();
  std::exit(0);
}

TEST(ShuffleDeathTest, EveryKindOfFailureSaysHowToReplayIt) {
  const char* replay = "to replay this run: TENSAN_OPTIONS=engine=shuffle:workers=3:seed=7\n";
  EXPECT_EXIT(run_then([] { std::exit(3); }), testing::ExitedWithCode(3), replay);
  EXPECT_EXIT(run_then([] { std::abort(); }), testing::KilledBySignal(SIGABRT), replay);
  EXPECT_EXIT(run_then([] { internal::report({internal::kWrongResult, "wrong"}); }),
              testing::ExitedWithCode(66), replay);
  EXPECT_DEATH(run_then([] { std::raise(SIGSEGV); }), replay);
  EXPECT_EXIT(run_then([] {}), testing::ExitedWithCode(0), "^$");

  const auto caught = [] {
    try {
      run_then([] { throw Error("failed"); });
    } catch (const Error&) {
      std::exit(0);
    }
  };
  EXPECT_EXIT(caught(), testing::ExitedWithCode(0), replay);
}

}  // namespace
}  // namespace tensan::test
