#include "tensan/ops/support/sum.h"

#include <list>

#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/simd.h"

namespace tensan::internal {
namespace {

template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

// Sums an array of shape (outer, length, inner) along its middle axis, in pieces.
struct SumPass {
  static constexpr int64_t kColumns = 512;  // Their totals stay in the first-level cache.

  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t piece_length = std::max<int64_t>(256, 65536 / inner);
  int64_t pieces = div_ceil(length, piece_length);

  template <class T>
  void sum_block(const T* terms, int64_t count, int64_t columns, Total<T>* totals) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (inner == 1 && count >= 16) {
        *totals = vector_kernels<T>().sum(terms, count);
        return;
      }
    }
    std::fill_n(totals, columns, 0);
    for (int64_t row = 0; row < count; ++row) {
      const T* values = terms + (row * inner);
      for (int64_t i = 0; i < columns; ++i) totals[i] = plus<Total<T>>(totals[i], values[i]);
    }
  }

  // Gives an array of shape (outer, pieces, inner).
  template <class T>
  void run(const T* terms, Total<T>* totals) const {
    const int64_t strips = div_ceil(inner, kColumns);
    const int64_t steps = std::min(length, piece_length) * std::min(inner, kColumns);
    parallel_each(outer * pieces * strips, steps, [&](int64_t item) {
      const int64_t column = item % strips * kColumns;
      const int64_t block = item / strips;
      const int64_t start = block % pieces * piece_length;
      sum_block(terms + ((((block / pieces * length) + start) * inner) + column),
                std::min(piece_length, length - start), std::min(kColumns, inner - column),
                totals + ((block * inner) + column));
    });
  }
};

}  // namespace

void sum_over(const InputView& input, AxisSet axes, const OutputView& output, double divisor) {
  if (count_of(input) == 0) return fill(output.dtype, output.data, count_of(output), 0 / divisor);
  const bool is_exact = !kInexactDTypes.contains(output.dtype);
  const DType working = working_dtype(input.dtype);
  const StagedInput staged(input,
                           working == DType::kInt64 && !is_exact ? DType::kFloat64 : working);

  // A complex number is summed as a last axis with two reals.
  const std::byte* terms = staged.data;
  DType term_dtype = real_dtype(staged.dtype);
  const DType total_dtype = widest_dtype(term_dtype);
  int64_t outer = count_of(input);
  int64_t inner = working == DType::kComplex128 ? 2 : 1;
  std::list<Scratchpad> totals;
  for (int axis = input.shape.rank() - 1; axis >= 0 || totals.empty();) {
    for (; axis >= 0 && !has_axis(axes, axis); --axis) {
      inner *= input.shape[axis];
      outer /= input.shape[axis];
    }
    int64_t length = 1;
    for (; axis >= 0 && has_axis(axes, axis); --axis) length *= input.shape[axis];
    outer /= length;
    while (length > 1 || totals.empty()) {
      const SumPass pass = {outer, length, inner};
      std::byte* sums =
          totals.emplace_back("totals", outer * pass.pieces * inner, total_dtype).bytes();
      visit<kWorkingReals>(term_dtype, [&]<class T> {
        pass.run(reinterpret_cast<const T*>(terms), reinterpret_cast<Total<T>*>(sums));
      });
      terms = sums;
      term_dtype = total_dtype;
      length = pass.pieces;
    }
  }

  if (!is_exact && divisor != 1) {
    auto* sums = reinterpret_cast<double*>(totals.back().bytes());
    for (int64_t i = 0; i < outer * inner; ++i) sums[i] /= divisor;
  }
  convert_all({{widest_dtype(staged.dtype), output.shape}, terms}, output);
}

void sum_to_shape(const InputView& input, const OutputView& output) {
  AxisSet axes = 0;
  for (int axis = -input.shape.rank(); axis < 0; ++axis) {
    if (-axis > output.shape.rank() || output.shape[axis] == 1) {
      axes |= only_axis(axis + input.shape.rank());
    }
  }
  sum_over(input, axes, output);
}

}  // namespace tensan::internal
