// The operator benchmarks, written once for both libraries. A program runs one, as `PROGRAM INDEX
// SCALE`, and prints milliseconds, peak MiB and a checksum.
#pragma once

#include <sys/resource.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "measure.h"

namespace bench {

inline constexpr int kThreads = 2;

inline constexpr std::array kWorkloadNames = {"add 4M",
                                              "exp 4M",
                                              "sum 4M",
                                              "softmax 1024x1024",
                                              "row sort 1024x1024",
                                              "matmul 1024",
                                              "complex128 SVD 256x256",
                                              "float64 SVD 4096x8x8",
                                              "index_copy 32768 into 65536x64",
                                              "conv2d 8x64x56x56, 64 3x3"};

using Extents = std::vector<int64_t>;

inline int64_t product_of(const Extents& extents) {
  int64_t count = 1;
  for (const int64_t extent : extents) count *= extent;
  return count;
}

// From -0.5 to 1.5, and the same in each program.
template <class T>
void fill_randomly(T* values, int64_t count) {
  static uint64_t state = 1;
  for (int64_t i = 0; i < count; ++i) {
    state = state * 48271 % 2147483647;
    values[i] = static_cast<T>((static_cast<double>(state) * 0x1p-30) - 0.5);
  }
}

// Distinct rows, in no order: the multiplier is a prime.
inline void fill_with_rows(int64_t* values, int64_t count, int64_t rows) {
  for (int64_t i = 0; i < count; ++i) values[i] = i * 7919 % rows;
}

// `scale` multiplies the number of elements. L is a library, as in ops_tensan.cpp.
template <class L>
std::function<typename L::Tensor()> make_workload(int index, int64_t scale) {
  const auto side = [&](double extent) {
    return std::llround(extent * std::sqrt(static_cast<double>(scale)));
  };
  const Extents vector = {scale << 22};
  const Extents rows = {1024 * scale, 1024};
  const Extents square = {side(1024), side(1024)};
  switch (index) {
    case 0: return [a = L::floats(vector), b = L::floats(vector)] { return L::add(a, b); };
    case 1: return [x = L::floats(vector)] { return L::exp(x); };
    case 2: return [x = L::floats(vector)] { return L::sum(x); };
    case 3: return [x = L::floats(rows)] { return L::softmax(x); };
    case 4: return [x = L::floats(rows)] { return L::sort(x); };
    case 5: return [a = L::floats(square), b = L::floats(square)] { return L::matmul(a, b); };
    case 6: return [a = L::complex_doubles({side(256), side(256)})] { return L::svd(a); };
    case 7: return [a = L::doubles({4096 * scale, 8, 8})] { return L::svd(a); };
    case 8:
      return [old = L::floats({65536 * scale, 64}), places = L::rows(32768 * scale, 65536 * scale),
              fresh = L::floats({32768 * scale, 64})] { return L::index_copy(old, places, fresh); };
    default:
      return [x = L::floats({8 * scale, 64, 56, 56}), w = L::floats({64, 64, 3, 3})] {
        return L::conv2d(x, w);
      };
  }
}

inline double peak_mebibytes() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

// The time is from the call until the result is ready. The memory is what the inputs and the calls
// add to a process that has loaded its library.
template <class L>
int run_workload(int argc, char** argv) {
  if (argc != 3) return 2;
  const double loaded = peak_mebibytes();
  const auto workload = make_workload<L>(std::stoi(argv[1]), std::stoi(argv[2]));
  constexpr size_t kWarmUps = 2;
  std::vector<double> times;
  double total = 0;
  while (times.size() < kWarmUps + 3 || total < 0.5) {
    total += times.emplace_back(seconds_for([&] { L::wait(workload()); }));
  }
  const double peak = peak_mebibytes() - loaded;
  std::printf("%f %f %.9g\n", 1000 * median({times.begin() + kWarmUps, times.end()}), peak,
              L::sum_of_squares(workload()));
  return 0;
}

}  // namespace bench
