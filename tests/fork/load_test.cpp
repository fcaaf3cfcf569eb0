// Many forks while everything else is going on. TENSAN_TEST_FORKS sets how many.

#include <cmath>
#include <cstdlib>

#include "tensan/ops/linalg/linalg.h"
#include "tests/fork/workload.h"
#include "tests/support/child.h"
#include "tests/support/engines.h"

namespace tensan::test {
namespace {

bool everything_works(Workload& work) {
  const Tensor twos = Tensor::from({4, 8, 8}, std::vector<float>(256, 2));
  const Tensor values = svdvals(twos);
  return work.carries_on() && std::abs(values.to_vector<float>()[8] - 16) < 1e-4F &&
         !StackTrace::capture().empty();
}

using ForkUnderLoad = EngineTest;
TENSAN_TEST_ON(ForkUnderLoad,
               (std::vector<std::string>{"engine=threaded:workers=2",
                                         "engine=threaded:workers=2:parallel=openmp"}));

TEST_P(ForkUnderLoad, NeverHangs) {
  const char* setting = std::getenv("TENSAN_TEST_FORKS");
  const int forks = setting != nullptr ? std::stoi(setting) : 20;
  const std::jthread load([&](const std::stop_token& stop) {
    const EngineScope scope(engine);
    Workload own(engine);
    while (!stop.stop_requested()) ASSERT_TRUE(everything_works(own));
  });
  Workload work(engine);
  for (int i = 0; i < forks; ++i) {
    work.push(20);
    ASSERT_TRUE(succeeds_in_child([&] { return everything_works(work); })) << "fork " << i;
    ASSERT_TRUE(everything_works(work));
  }
}

}  // namespace
}  // namespace tensan::test
