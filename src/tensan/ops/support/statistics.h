// Statistics of rows of floats or doubles.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "tensan/ops/support/rows.h"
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

// These two are summaries, as rows.h describes.

struct Moments {
  template <class T>
  void add(const T* x, int64_t length) {
    const double centre = vector_kernels<T>().sum(x, length) / static_cast<double>(length);
    merge({static_cast<double>(length), centre, squared_deviations(x, length, centre)});
  }

  void merge(const Moments& later) {
    if (count == 0) {
      *this = later;
      return;
    }
    const double gap = later.mean - mean;
    const double share = later.count / (count + later.count);
    squares += later.squares + (gap * gap * count * share);
    mean += gap * share;
    count += later.count;
  }

  double count;
  double mean;
  double squares;  // The sum of squared deviations from the mean.
};

struct Exponentials {
  template <class T>
  void add(const T* x, int64_t length) {
    const VectorKernels<T>& simd = vector_kernels<T>();
    const T top = simd.max(x, length);
    if (top == -kInfinity<T>) return;
    merge({top, std::isfinite(top) ? sum_of_exps(simd, x, length, top) : std::nan("")});
  }

  void merge(const Exponentials& later) {
    if (later.total == 0) return;
    if (total == 0 || is_nan(later.largest)) {
      *this = later;
    } else if (later.largest > largest) {
      *this = {later.largest, later.total + (total * std::exp(largest - later.largest))};
    } else {
      total += later.total * std::exp(later.largest - largest);
    }
  }

  // NaN if the largest element is not finite, to match a softmax of the row.
  double log_total() const { return total == 0 ? std::nan("") : std::log(total); }

  double log_sum() const {
    if (total == 0) return -kInfinity<double>;
    return std::isfinite(largest) ? largest + std::log(total) : largest;
  }

  double largest;
  double total;  // The sum of exp(x - largest). 0 if every element is minus infinity.
};

// Writes the softmax of each row of `x` times factor(row), and then calls finish(piece).
template <class T, class Factor, class Finish>
void write_softmax(Band<T>& band, const Factor& factor, const Finish& finish) {
  const VectorKernels<T>& simd = vector_kernels<T>();
  if (band.has_whole_rows()) {
    return band.write([&](const Piece<T>& p) {
      simd.shifted_exp(p.x, simd.max(p.x, p.length), p.out, p.length);
      simd.rescale(p.out, 0, static_cast<T>(factor(p.row) / simd.sum(p.out, p.length)), 0, p.out,
                   p.length);
      finish(p);
    });
  }
  const PerRow<Exponentials> sums = summarise<Exponentials>(band);
  band.write([&](const Piece<T>& p) {
    const Exponentials& row = sums[p.row];
    simd.shifted_exp(p.x, static_cast<T>(row.largest), p.out, p.length);
    simd.rescale(p.out, 0, static_cast<T>(factor(p.row) / row.total), 0, p.out, p.length);
    finish(p);
  });
}

}  // namespace tensan::internal
