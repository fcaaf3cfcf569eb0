// Forks while other threads are inside libraries that are not fork-safe on their own.

#include <cblas.h>
#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "tensan/base/build.h"
#include "tensan/lapack/gesdd.h"
#include "tensan/ops/linalg/linalg.h"
#include "tensan/tensor/pool.h"
#include "tests/support/alone.h"
#include "tests/support/child.h"
#include "tests/support/engines.h"

namespace tensan::test {
namespace {

size_t thread_count() {
  return static_cast<size_t>(
      std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}));
}

// Large enough that OpenBLAS would use its threads. A matrix of ones has one singular value, n.
bool svd_works() {
  constexpr int64_t kOrder = 150;
  const Tensor ones = Tensor::from({kOrder, kOrder}, std::vector<double>(kOrder * kOrder, 1));
  return std::abs(svd(ones).s.to_vector<double>()[0] - kOrder) < 1e-9;
}

TEST(Blas, IsTheIntendedBuildAndKeepsToTheThreadBudget) {
  const bool on_openmp = openblas_get_parallel() == OPENBLAS_OPENMP;
  EXPECT_TRUE(on_openmp || std::getenv("TENSAN_TEST_BLAS") == nullptr);
  const int default_team = omp_get_max_threads();
  Engine engine(parse_options("engine=naive"));
  const EngineScope scope(engine);
  const size_t threads_before = thread_count();
  EXPECT_TRUE(svd_works());
  EXPECT_EQ(thread_count(), threads_before);
  EXPECT_EQ(omp_get_max_threads(), default_team);
  EXPECT_TRUE(on_openmp || openblas_get_num_threads() == 1);
}

TEST(Blas, GetsThePoolThatTheLastEngineAskedFor) {
  if (openblas_get_parallel() != OPENBLAS_THREAD) GTEST_SKIP() << "this build has no pool";
  const auto size_after = [](const std::string& threads) {
    const Engine engine(parse_options("engine=naive:blas_threads=" + threads));
    return openblas_get_num_threads();
  };
  EXPECT_EQ(size_after("2"), 2);
  EXPECT_EQ(size_after("0"), 2);
  EXPECT_TRUE(succeeds_in_child([&] {
    const size_t threads_before = thread_count();  // The fork has stopped the pool.
    return size_after("2") == 2 && thread_count() == threads_before;
  }));
  EXPECT_EQ(size_after("1"), 1);
}

using ForkInLibraries = EngineTest;
TENSAN_TEST_ON(ForkInLibraries, schedulers());

TEST_P(ForkInLibraries, DuringBlasCalls) {
  ASSERT_TRUE(svd_works());
  const std::jthread caller([&](const std::stop_token& stop) {
    const EngineScope scope(engine);
    while (!stop.stop_requested()) EXPECT_TRUE(svd_works());
  });
  for (int round = 0; round < 5; ++round) EXPECT_TRUE(succeeds_in_child(svd_works));
}

TEST_P(ForkInLibraries, DuringATasksOwnBlasCall) {
  constexpr int kOrder = 200;
  const std::vector<float> ones(size_t{kOrder} * kOrder, 1);
  std::vector<float> sums(ones.size());
  const Var var = engine.new_var();
  const auto accumulate = [&](int rounds) {
    for (int i = 0; i < rounds; ++i) {
      engine.push({.writes = {var}}, [&] {
        cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, kOrder, kOrder, kOrder, 1,
                    ones.data(), kOrder, ones.data(), kOrder, 1, sums.data(), kOrder);
      });
    }
  };
  const auto finish = [&] {
    accumulate(2);
    engine.wait(var);
    return sums.back() == 22 * kOrder;
  };
  accumulate(20);
  EXPECT_TRUE(succeeds_in_child(finish));
  EXPECT_TRUE(finish());
}

TEST_P(ForkInLibraries, DuringATasksOwnOpenMpRegion) {
  const Var var = engine.new_var();
  std::vector<int> cells(1000);
  const auto count_to = [&](int rounds) {
    for (int i = 0; i < rounds; ++i) {
      engine.push({.writes = {var}}, [&] {
      // After a multithreaded fork, TSan kills a child that starts a team of threads.
#pragma omp parallel for num_threads(2) if (!internal::kTsan || cells[0] < 100)
        for (int& cell : cells) ++cell;
      });
    }
  };
  const auto finish = [&] {
    count_to(5);
    engine.wait(var);
    return cells == std::vector<int>(1000, 105);
  };
  count_to(100);
  if (internal::kTsan) engine.wait(var);
  EXPECT_TRUE(succeeds_in_child(finish));
  EXPECT_TRUE(finish());
}

TEST(ForkInUnwinder, TheChildCanStillCaptureTraces) {
  const auto capture = [] { return !StackTrace::capture().empty(); };
  ASSERT_TRUE(capture());
  // A new thread has no cached frames, so it takes libunwind's locks.
  const std::jthread capturer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::jthread([&] { EXPECT_TRUE(capture()); });
  });
  for (int round = 0; round < 50; ++round) ASSERT_TRUE(succeeds_in_child(capture));
}

// libgomp's team does not survive a fork. A program may use it whatever tensan was built on.
TEST(ForkAfterLibgomp, TheForkingThreadsTeamIsEndedFirst) {
  const Outcome outcome = run_alone("", [] {
    void* const libgomp = dlopen("libgomp.so.1", RTLD_NOW);
    if (libgomp == nullptr) _exit(2);
    using Parallel = void (*)(void (*)(void*), void*, unsigned threads, unsigned flags);
    const auto parallel = reinterpret_cast<Parallel>(dlsym(libgomp, "GOMP_parallel"));
    const auto fork_ends_team = [&] {
      static std::atomic<pid_t> mate;
      parallel([](void*) { gettid() != getpid() ? void(mate = gettid()) : void(); }, nullptr, 2, 0);
      const std::string folder = "/proc/self/task/" + std::to_string(mate);
      return std::filesystem::exists(folder) && succeeds_in_child([] { return true; }) &&
             eventually([&] { return !std::filesystem::exists(folder); });
    };
    Engine engine(parse_options("engine=naive"));
    if (!fork_ends_team()) _exit(3);
    engine.push({}, [&] {
      if (!fork_ends_team()) _exit(4);
    });
    engine.wait_all();
  });
  EXPECT_TRUE(outcome.exited_with(0));
}

constinit const std::function<void()>* while_forking = nullptr;

// Prepare handlers run in reverse order, so this one runs after the library has taken its locks.
[[gnu::constructor(101)]] void register_before_the_library() {
  pthread_atfork([] { while_forking != nullptr ? (*while_forking)() : void(); }, nullptr, nullptr);
}

bool is_asleep(pid_t thread) {
  std::string status;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), status);
  return status.find(") S ") != std::string::npos;
}

// Has other threads each start an action in the middle of a fork. Returns how many of the actions
// finished before the fork did, rather than sleeping until then.
int finished_during_a_fork(const std::vector<std::function<void()>>& actions) {
  struct Progress {
    std::atomic<pid_t> started = 0;
    std::atomic<bool> finished = false;
  };
  std::vector<Progress> progress(actions.size());
  std::atomic<size_t> ready = 0;
  std::atomic<bool> go = false;
  std::atomic<bool> forked = false;
  std::vector<std::jthread> threads;
  for (size_t i = 0; i < actions.size(); ++i) {
    threads.emplace_back([&, i] {
      ++ready;
      eventually([&] { return go.load(); });
      progress[i].started = gettid();
      actions[i]();
      progress[i].finished = true;
      eventually([&] { return forked.load(); });
    });
  }
  EXPECT_TRUE(eventually([&] { return ready == actions.size(); }));

  int finished = 0;
  const std::function<void()> watch = [&] {
    go = true;
    for (const Progress& each : progress) {
      // Several looks, since a thread may also sleep for a moment in the allocator.
      int looks = 0;
      EXPECT_TRUE(eventually([&] {
        return each.finished || (each.started != 0 && is_asleep(each.started) && ++looks == 20);
      }));
      finished += each.finished ? 1 : 0;
    }
  };
  while_forking = &watch;
  EXPECT_TRUE(succeeds_in_child([] { return true; }));
  while_forking = nullptr;
  forked = true;
  return finished;
}

// A child would inherit the lock of a thread that got in, with nobody left to release it.
TEST(MidFork, NoOtherThreadGetsIntoSharedState) {
  Engine engine(parse_options("workers=1:push_traces=0"));
  const StackTrace trace = StackTrace::capture();
  const auto is_kept_out = [](const std::function<void()>& action) {
    action();  // A first use may sleep for reasons of its own.
    return finished_during_a_fork({action}) == 0;
  };
  EXPECT_FALSE(is_kept_out([] {}));
  EXPECT_TRUE(is_kept_out([] { const internal::PoolBlock block(100); }));
  EXPECT_TRUE(is_kept_out([] { StackTrace::capture(); }));
  EXPECT_TRUE(is_kept_out([&] { trace.to_string(); }));
  EXPECT_TRUE(is_kept_out([&] { engine.new_var(); }));
  EXPECT_TRUE(is_kept_out([&] { engine.wait_all(); }));
  EXPECT_TRUE(is_kept_out([&] {
    const EngineScope scope(engine);
    lapack::gesdd_scratch<double>(lapack::Job::kNone, 2, 2);
  }));
}

// The fork holds both threads up in the pool, after each has seen that there is no memory yet.
TEST(MidFork, ThreadsThatFirstTouchATensorTogetherGetTheSameMemory) {
  Engine engine(parse_options("workers=1"));
  const EngineScope scope(engine);
  const Tensor tensor = Tensor::empty(DType::kFloat32, {100});
  std::array<float*, 2> seen = {};
  EXPECT_EQ(finished_during_a_fork(
                {[&] { seen[0] = tensor.data<float>(); }, [&] { seen[1] = tensor.data<float>(); }}),
            0);
  EXPECT_EQ(seen[0], tensor.data<float>());
  EXPECT_EQ(seen[1], tensor.data<float>());
}

}  // namespace
}  // namespace tensan::test
