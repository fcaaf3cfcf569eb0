// Forks while other threads are inside the libraries that do not survive one unaided.

#include <cblas.h>
#include <omp.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "tensan/diag/build.h"
#include "tensan/ops/linalg/linalg.h"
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
      // In a child that TSan has left, starting a team ends the process.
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

}  // namespace
}  // namespace tensan::test
