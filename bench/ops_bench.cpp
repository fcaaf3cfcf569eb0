// Measures operators against libtorch. The two libraries' processes alternate, and each figure is
// the median of its rounds.

#include <fmt/format.h>

#include <cmath>

#include "child_figures.h"
#include "workloads.h"

namespace {

struct Runs {
  void add(const char* program, size_t index, int scale) {
    const std::vector<double> figures =
        figures_from(program, fmt::format("{} {}", index, scale), 3);
    milliseconds.push_back(figures[0]);
    mebibytes.push_back(figures[1]);
    checksum = figures[2];
  }

  std::vector<double> milliseconds;
  std::vector<double> mebibytes;
  double checksum = 0;
};

// Returns the ratios of the times.
std::vector<double> compare(int scale, int rounds) {
  fmt::print("\n{:32} {:>10} {:>10} {:>6} {:>10} {:>10}\n", fmt::format("At {}x the size", scale),
             "tensan ms", "torch ms", "ratio", "tensan MiB", "torch MiB");
  std::vector<double> ratios;
  for (size_t index = 0; index < bench::kWorkloadNames.size(); ++index) {
    Runs ours;
    Runs theirs;
    for (int round = 0; round < rounds; ++round) {
      ours.add("ops_tensan", index, scale);
      theirs.add("ops_libtorch", index, scale);
    }
    if (!(std::abs((ours.checksum / theirs.checksum) - 1) < 1e-5)) {
      throw std::runtime_error(
          fmt::format("the results of {} differ", bench::kWorkloadNames[index]));
    }
    ratios.push_back(median(ours.milliseconds) / median(theirs.milliseconds));
    fmt::print("{:32} {:10.3f} {:10.3f} {:6.2f} {:10.0f} {:10.0f}\n", bench::kWorkloadNames[index],
               median(ours.milliseconds), median(theirs.milliseconds), ratios.back(),
               median(ours.mebibytes), median(theirs.mebibytes));
    std::fflush(stdout);
  }
  return ratios;
}

double geometric_mean(const std::vector<double>& values) {
  double total = 0;
  for (const double value : values) total += std::log(value);
  return std::exp(total / static_cast<double>(values.size()));
}

}  // namespace

int main() {
  try {
    // libtorch leaves OpenBLAS's own pool at its default size, which is one thread for each CPU.
    setenv("OPENBLAS_NUM_THREADS", std::to_string(bench::kThreads).c_str(), 1);
    const std::vector<double> ratios = compare(/*scale=*/1, /*rounds=*/5);
    const double mean = geometric_mean(ratios);
    const double worst = std::ranges::max(ratios);
    fmt::print("Geometric mean {:.2f}; target at most 0.9. {}\n", mean, verdict(mean <= 0.9));
    fmt::print("Largest ratio {:.2f}; target at most 2. {}\n", worst, verdict(worst <= 2));
    fmt::print("Geometric mean {:.2f}\n", geometric_mean(compare(/*scale=*/10, /*rounds=*/1)));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ops_bench: %s\n", error.what());
    return 2;
  }
  return all_met ? 0 : 1;
}
