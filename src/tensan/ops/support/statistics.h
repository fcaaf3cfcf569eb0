// Statistics of one dense row of floats or doubles.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "tensan/ops/support/simd.h"

namespace tensan::internal {

// The sum of (x[i] - centre)^2, which does not cancel as a difference of sums would.
template <class T>
double squared_deviations(const T* x, int64_t count, double centre) {
  std::array<double, 4> sums = {};
  for (int64_t i = 0; i < count; ++i) {
    const double deviation = x[i] - centre;
    sums[static_cast<size_t>(i) % sums.size()] += deviation * deviation;
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// The sum of exp(x[i] - shift).
template <class T>
double sum_of_exps(const VectorKernels<T>& simd, const T* x, int64_t count, T shift) {
  constexpr int64_t kBlock = 512;
  std::array<T, kBlock> terms;
  double total = 0;
  for (int64_t i = 0; i < count; i += kBlock) {
    const int64_t length = std::min(kBlock, count - i);
    simd.shifted_exp(x + i, shift, terms.data(), length);
    total += simd.sum(terms.data(), length);
  }
  return total;
}

}  // namespace tensan::internal
