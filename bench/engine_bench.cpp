// Measures the engine against its targets. Each figure is the median of kRounds, and the rounds of
// things that are compared alternate.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <stdexcept>
#include <thread>
#include <vector>

#include "child_figures.h"
#include "measure.h"
#include "tensan/engine/engine.h"
#include "tensan/tensor/tensor.h"

namespace {

using namespace std::chrono_literals;

constexpr int kRounds = 7;
constexpr int kTasks = 200'000;

// Runs of one of the tiny_tasks programs.
struct Series {
  void run(int cells, int tasks) {
    const std::vector<double> figures =
        figures_from("tiny_tasks_" + runtime, fmt::format("{} {}", cells, tasks), 2);
    nanoseconds.push_back(figures[0]);
    kibibytes.push_back(figures[1]);
  }

  std::string runtime;
  std::vector<double> nanoseconds = {};
  std::vector<double> kibibytes = {};
};

void compare_with_peers() {
  fmt::print("{} tiny tasks on 2 threads, ns a task. Target: half the best peer's time.\n", kTasks);
  fmt::print("{:>9} {:>8} {:>8} {:>8} {:>8} {:>6}\n", "variables", "tensan", "libomp", "libgomp",
             "starpu", "ratio");
  for (const int cells : {1, 64, 1024}) {
    std::array all = {Series{"tensan"}, Series{"libomp"}, Series{"libgomp"}, Series{"starpu"}};
    for (int round = 0; round < kRounds; ++round) {
      for (Series& series : all) series.run(cells, kTasks);
    }
    std::array<double, all.size()> times = {};
    std::ranges::transform(all, times.begin(),
                           [](const Series& each) { return median(each.nanoseconds); });
    const double ratio = times[0] / *std::min_element(times.begin() + 1, times.end());
    fmt::print("{:9} {:8.0f} {:8.0f} {:8.0f} {:8.0f} {:6.2f}  {}\n", cells, times[0], times[1],
               times[2], times[3], ratio, verdict(ratio <= 0.5));
  }
}

void measure_growth() {
  Series base{"tensan"};
  Series tenfold{"tensan"};
  for (int round = 0; round < kRounds; ++round) {
    base.run(64, kTasks);
    tenfold.run(64, 10 * kTasks);
  }
  const double time = 10 * median(tenfold.nanoseconds) / median(base.nanoseconds);
  const double extra_mib = (median(tenfold.kibibytes) - median(base.kibibytes)) / 1024;
  fmt::print("Ten times the tasks: {:.1f}x the time, and {:.1f} MiB more than {:.1f} MiB. {}\n",
             time, extra_mib, median(base.kibibytes) / 1024, verdict(time <= 11 && extra_mib < 8));
}

void measure_draining() {
  const auto seconds_to_drain = [](int failures) {
    tensan::Engine engine({.workers = 2});
    for (int i = 0; i < failures; ++i)
      engine.push({.writes = {engine.new_var()}}, [] { throw std::runtime_error("failed"); });
    return seconds_for([&] {
      for (int thrown = 0; thrown < failures;) {
        try {
          engine.wait_all();
        } catch (const std::runtime_error&) {
          ++thrown;
        }
      }
    });
  };
  std::vector<double> ratios;
  for (int round = 0; round < kRounds; ++round)
    ratios.push_back(seconds_to_drain(40'000) / seconds_to_drain(4'000));
  fmt::print("Ten times the failures for wait_all to throw: {:.1f}x the time. {}\n", median(ratios),
             verdict(median(ratios) <= 15));
}

// Burns 100 us of CPU time. Wall time would elapse for both workers even if they shared one CPU.
void compute_for_100us() {
  const auto now_ns = [] {
    timespec time = {};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
  };
  for (const auto end = now_ns() + 100'000; now_ns() < end;) {
  }
}

void measure_scaling() {
  const auto seconds_on = [](int workers) {
    tensan::Engine engine({.workers = workers});
    return seconds_for([&] {
      for (int i = 0; i < 4000; ++i) engine.push({}, compute_for_100us);
      engine.wait_all();
    });
  };
  std::vector<double> speedups;
  for (int round = 0; round < kRounds; ++round) speedups.push_back(seconds_on(1) / seconds_on(2));
  fmt::print("Independent 100 us tasks: {:.2f}x on 2 workers. {}\n", median(speedups),
             verdict(median(speedups) >= 1.8));
}

void measure_idling() {
  tensan::Engine engine({.workers = 2});
  for (int i = 0; i < kTasks; ++i) engine.push({}, [] {});
  engine.wait_all();
  std::this_thread::sleep_for(10ms);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(1s);
  const double milliseconds = 1e3 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
  fmt::print("Idle for 1 s: {:.2f} ms of CPU time. {}\n", milliseconds, verdict(milliseconds < 1));
}

void measure_audit() {
  constexpr size_t kTensors = 1024;
  constexpr size_t kAuditedTasks = 10'000;
  tensan::Engine engine({.engine = tensan::EngineKind::kAudit});
  const tensan::EngineScope scope(engine);
  std::vector<tensan::Tensor> tensors(kTensors);
  for (auto& tensor : tensors) tensor = tensan::Tensor::zeros(tensan::DType::kFloat32, {16});

  std::vector<double> microseconds;
  for (int round = 0; round < kRounds; ++round) {
    microseconds.push_back(
        1e6 / kAuditedTasks * seconds_for([&] {
          for (size_t i = 0; i < kAuditedTasks; ++i) {
            const auto& a = tensors[i * 7 % kTensors];
            const auto& b = tensors[i * 131 % kTensors];
            const auto& c = tensors[i * 577 % kTensors];
            engine.push({.name = "add", .reads = {a.var(), b.var()}, .writes = {c.var()}},
                        [&] { *c.data<float>() = *a.data<float>() + *b.data<float>(); });
          }
          engine.wait_all();
        }));
  }
  fmt::print("engine=audit on small tensors: {:.1f} us a task. {}\n", median(microseconds),
             verdict(median(microseconds) < 50));
}

}  // namespace

int main() {
  try {
    compare_with_peers();
    measure_growth();
    measure_draining();
    measure_scaling();
    measure_idling();
    measure_audit();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "engine_bench: %s\n", error.what());
    return 2;
  }
  return all_met ? 0 : 1;
}
