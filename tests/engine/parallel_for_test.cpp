#include "tensan/engine/parallel_for.h"

#include <omp.h>

#include <mutex>
#include <set>

#include <array>
#include "tests/support/engines.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

using Chunks = std::set<std::pair<int64_t, int64_t>>;

Chunks chunks_of(int64_t begin, int64_t end, int64_t grain) {
  std::mutex mutex;
  Chunks chunks;
  parallel_for(begin, end, grain, [&](int64_t first, int64_t last) {
    const std::lock_guard lock(mutex);
    EXPECT_TRUE(chunks.emplace(first, last).second);
  });
  return chunks;
}

using ParallelFor = EngineTest;
TENSAN_TEST_ON(ParallelFor, schedulers_and_back_ends());

TEST_P(ParallelFor, CutsTheRangeTheSameWayAlways) {
  EXPECT_EQ(chunks_of(-3, 7, 4), (Chunks{{-3, 1}, {1, 5}, {5, 7}}));
  EXPECT_EQ(chunks_of(5, 5, 1), Chunks{});
  EXPECT_EQ(chunks_of(INT64_MAX - 3, INT64_MAX, 2),
            (Chunks{{INT64_MAX - 3, INT64_MAX - 1}, {INT64_MAX - 1, INT64_MAX}}));
  EXPECT_ERROR(chunks_of(0, 1, 0), "a grain of at least 1");
  EXPECT_ERROR(chunks_of(INT64_MIN, 1, 1), "overflows");
}

TEST(ParallelForChunks, TileAnyRangeInAtMost256EqualParts) {
  Engine engine(parse_options("engine=naive"));
  const EngineScope scope(engine);
  constexpr int64_t kBegin = -(int64_t{1} << 40);
  for (const int64_t length : {1L, 2L, 255L, 256L, 257L, 512L, 513L, int64_t{1} << 50}) {
    for (const int64_t grain : {1, 3, 256, 1000}) {
      const int64_t size = std::max(grain, (length + 255) / 256);
      Chunks expected;
      for (int64_t first = 0; first < length; first += size) {
        expected.emplace(kBegin + first, kBegin + std::min(first + size, length));
      }
      EXPECT_EQ(chunks_of(kBegin, kBegin + length, grain), expected) << length << " by " << grain;
    }
  }
}

TEST(ParallelForChunks, AboveOneThatThrowsAreSkipped) {
  Engine engine(parse_options("engine=naive"));
  const EngineScope scope(engine);
  std::vector<int64_t> order;
  const auto fail_at_2 = [&](int64_t first, int64_t) {
    order.push_back(first);
    if (first == 2) throw Error("chunk 2");
  };
  EXPECT_ERROR(parallel_for(0, 9, 1, fail_at_2), "chunk 2");
  EXPECT_EQ(order, (std::vector<int64_t>{0, 1, 2}));
}

TEST(ParallelForOnOpenMp, HasATeamOfTheBudgetOrTheChunksWhicheverIsFewer) {
  for (const int workers : {1, 2, 3}) {
    Engine engine(parse_options("parallel=openmp:workers=" + std::to_string(workers)));
    const EngineScope scope(engine);
    for (const int chunks : {2, 4}) {
      parallel_for(0, chunks, 1, [&](int64_t, int64_t) {
        EXPECT_EQ(omp_get_num_threads(), std::min(workers, chunks));
      });
    }
  }
}

TEST_P(ParallelFor, NestsInsideConcurrentTasks) {
  std::vector<std::vector<int>> visits(8, std::vector<int>(size_t{50} * 50));
  for (std::vector<int>& cells : visits) {
    engine.push({}, [&] {
      parallel_for(0, 50, 1, [&](int64_t row, int64_t) {
        parallel_for(0, 50, 1, [&](int64_t column, int64_t) {
          ++cells[static_cast<size_t>((row * 50) + column)];
        });
      });
    });
  }
  engine.wait_all();
  for (const std::vector<int>& cells : visits) EXPECT_EQ(cells, std::vector<int>(cells.size(), 1));
}

TEST(ParallelForUnderShuffle, RunsChunksLastToFirst) {
  Engine engine(parse_options("engine=shuffle"));
  const EngineScope scope(engine);
  std::vector<int64_t> order;
  parallel_for(0, 3, 1, [&](int64_t first, int64_t) { order.push_back(first); });
  EXPECT_EQ(order, (std::vector<int64_t>{2, 1, 0}));
}

// A waiting thread must not run other tasks' chunks: it might hold a lock that they need.
TEST(ParallelForAndWaits, AWaiterLeavesOtherTasksLoopsAlone) {
  Engine engine(parse_options("engine=threaded:workers=4"));
  const Var awaited = engine.new_var();
  const std::thread::id waiter = std::this_thread::get_id();
  std::atomic<int> strays = 0;
  for (int round = 0; round < 200; ++round) {
    engine.push({}, [&] {
      parallel_for(0, 64, 1, [&](int64_t, int64_t) {
        strays += std::this_thread::get_id() == waiter ? 1 : 0;
      });
    });
    engine.push({.writes = {awaited}}, [] { parallel_for(0, 64, 1, [](int64_t, int64_t) {}); });
    engine.wait(awaited);
  }
  engine.wait_all();
  EXPECT_EQ(strays, 0);
}

TEST_P(ParallelFor, TheLowestChunksExceptionReachesTheCaller) {
  const auto fail = [] {
    parallel_for(0, 100, 1, [](int64_t i, int64_t) {
      if (i >= 37) throw Error("chunk " + std::to_string(i));
    });
  };
  EXPECT_ERROR(fail(), "chunk 37");
  engine.push({}, fail);
  EXPECT_ERROR(engine.wait_all(), "chunk 37");
}

TEST_P(ParallelFor, ATaskMayUseOpenMpItself) {
  const Var var = engine.new_var();
  std::vector<int> values(1000);
  for (int round = 0; round < 5; ++round) {
    engine.push({.writes = {var}}, [&] {
#pragma omp parallel for num_threads(3)
      for (int& value : values) ++value;
    });
  }
  engine.wait(var);
  EXPECT_EQ(values, std::vector<int>(1000, 5));
}

TEST(ThreadBudget, OneTasksTeamSizeIsNotTheNexts) {
  Engine engine(parse_options("workers=1"));
  engine.push({}, [] { omp_set_num_threads(16); });
  engine.push({}, [] { EXPECT_EQ(omp_get_max_threads(), 1); });
  engine.wait_all();
}

using ThreadBudgetOfThree = EngineTest;
TENSAN_TEST_ON(ThreadBudgetOfThree,
               (std::vector<std::string>{"engine=threaded:workers=3",
                                         "engine=threaded:workers=3:parallel=openmp"}));

TEST_P(ThreadBudgetOfThree, LeavesALoopOnlyWhatTasksDoNotUse) {
  Rendezvous task_started(2);
  Rendezvous loop_ended(2);
  engine.push({}, [&] { EXPECT_TRUE(task_started.meet() && loop_ended.meet()); });
  engine.push({}, [&] {
    EXPECT_TRUE(task_started.meet());
    Rendezvous two_chunks(2);
    std::array<std::thread::id, 64> threads;
    parallel_for(0, threads.size(), 1, [&](int64_t chunk, int64_t) {
      EXPECT_TRUE(two_chunks.meet());
      EXPECT_LE(omp_get_num_threads(), 2);
      threads[static_cast<size_t>(chunk)] = std::this_thread::get_id();
    });
    EXPECT_EQ(std::set(threads.begin(), threads.end()).size(), 2U);
    EXPECT_TRUE(loop_ended.meet());
  });
  engine.wait_all();
}

TEST_P(ThreadBudgetOfThree, LeavesATasksOwnRegionsOnlyWhatIsUnused) {
  const Var gate = engine.new_var();
  Completion opener = push_held(engine, {.writes = {gate}});
  Rendezvous all_three(3);
  for (int i = 0; i < 3; ++i) {
    engine.push({.reads = {gate}}, [&] {
      EXPECT_EQ(omp_get_max_threads(), 1);
      EXPECT_TRUE(all_three.meet());
    });
  }
  opener.done();
  engine.wait_all();
}

using ParallelForThreads = EngineTest;
TENSAN_TEST_ON(ParallelForThreads,
               (std::vector<std::string>{"engine=threaded:workers=3",
                                         "engine=threaded:workers=3:parallel=openmp",
                                         "engine=naive:workers=3:parallel=openmp"}));

TEST_P(ParallelForThreads, UsesTheWholeBudgetOfTheChosenBackEnd) {
  const bool on_openmp = GetParam().ends_with("openmp");
  Rendezvous rendezvous(3);
  engine.push({}, [&] {
    parallel_for(0, 3, 1, [&](int64_t, int64_t) {
      EXPECT_TRUE(rendezvous.meet());
      EXPECT_EQ(omp_in_parallel() != 0, on_openmp);
      EXPECT_EQ(&current_engine(), &engine);
    });
  });
  engine.wait_all();
}

}  // namespace
}  // namespace tensan::test
