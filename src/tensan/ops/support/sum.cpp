// A sum is a chain of passes, each of which shortens one group of axes. A pass with few totals
// stores them; a pass with many computes them on demand for the next pass.

#include "tensan/ops/support/sum.h"

#include <list>
#include <memory>

#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/simd.h"

namespace tensan::internal {
namespace {

template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

// An array of int64s, floats or doubles. A complex number is two of them.
struct Terms {
  DType dtype;
  const std::byte* data;  // Null if they come from a reader.
  std::function<TermReader()> make_reader = {};
  int64_t steps_each = 1;
};

// Sums an array of shape (outer, length, inner) along its middle axis, in pieces, which gives one
// of shape (outer, pieces, inner).
struct SumPass {
  static constexpr int64_t kColumns = 512;  // Their totals stay in the first-level cache.

  int64_t size() const { return outer * pieces * inner; }
  int64_t steps_each() const { return std::min(length, piece_length) * terms.steps_each; }

  // The lines that are summed into total number `total`. A line is `inner` terms.
  Interval lines_of(int64_t total) const {
    const int64_t block = total / inner;
    const int64_t start = block % pieces * piece_length;
    const int64_t first = (block / pieces * length) + start;
    return {first, first + std::min(piece_length, length - start)};
  }

  Terms terms;
  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t piece_length = std::max<int64_t>(256, 65536 / inner);
  int64_t pieces = div_ceil(length, piece_length);
};

// Computes one thread's share of a pass.
class PassReader {
 public:
  explicit PassReader(const SumPass& pass) : pass_(pass) {
    if (pass.terms.data != nullptr) return;
    read_terms_ = pass.terms.make_reader();
    buffer_.allocate("terms", std::min(kBufferLength, pass.outer * pass.length * pass.inner),
                     element_bytes(pass.terms.dtype));
  }

  void read(int64_t first, int64_t count, std::byte* to) {
    visit<kWorkingReals>(pass_.terms.dtype, [&]<class T> {
      compute<T>(first, first + count, reinterpret_cast<Total<T>*>(to));
    });
  }

 private:
  static constexpr int64_t kBufferLength = 8192;

  template <class T>
  void compute(int64_t first, int64_t last, Total<T>* totals) {
    const int64_t inner = pass_.inner;
    const int64_t end_of_terms = pass_.lines_of(last - 1).last * inner;
    std::fill_n(totals, last - first, 0);
    while (first < last) {
      const Interval lines = pass_.lines_of(first);
      const int64_t column = first % inner;
      const int64_t columns = std::min({SumPass::kColumns, inner - column, last - first});
      // A TermReader yields only contiguous ranges, so partial lines are fetched one at a time.
      const bool is_whole = columns == inner;
      const int64_t most = is_whole || !read_terms_ ? kBufferLength / columns : 1;
      for (int64_t line = lines.first; line < lines.last; line += most) {
        const int64_t count = std::min(most, lines.last - line);
        const int64_t start = (line * inner) + column;
        const int64_t stop = start + (count * columns);
        add_lines(fetch<T>({start, stop}, is_whole ? end_of_terms : stop), count, columns, totals);
      }
      first += columns;
      totals += columns;
    }
  }

  // Returns the `wanted` terms, and may read ahead as far as `limit`.
  template <class T>
  const T* fetch(Interval wanted, int64_t limit) {
    if (!read_terms_) return reinterpret_cast<const T*>(pass_.terms.data) + wanted.first;
    if (wanted.first < held_.first || wanted.last > held_.last) {
      held_ = {wanted.first, wanted.first + std::min(limit - wanted.first, kBufferLength)};
      read_terms_(held_.first, held_.size(), buffer_.bytes());
    }
    return reinterpret_cast<const T*>(buffer_.bytes()) + (wanted.first - held_.first);
  }

  template <class T>
  void add_lines(const T* terms, int64_t count, int64_t columns, Total<T>* totals) const {
    const int64_t inner = pass_.inner;
    if constexpr (std::is_floating_point_v<T>) {
      if (inner == 1 && count >= 16) {
        *totals += vector_kernels<T>().sum(terms, count);
        return;
      }
    }
    if (inner == 1) {
      Total<T> total = *totals;
      for (int64_t i = 0; i < count; ++i) total = plus<Total<T>>(total, terms[i]);
      *totals = total;
      return;
    }
    for (int64_t line = 0; line < count; ++line) {
      const T* values = terms + (line * inner);
      for (int64_t i = 0; i < columns; ++i) totals[i] = plus<Total<T>>(totals[i], values[i]);
    }
  }

  const SumPass& pass_;
  TermReader read_terms_;
  Scratchpad buffer_;
  Interval held_ = {};
};

// Calls consume(first, count, totals) for all of a pass's totals, in parallel.
template <class Consume>
void evaluate(const SumPass& pass, const Consume& consume) {
  const int64_t unit = std::min(pass.inner, SumPass::kColumns);
  const int64_t grain = std::max<int64_t>(1, grain_for(pass.steps_each()) / unit);
  tensan::parallel_for(0, div_ceil(pass.size(), unit), grain, [&](int64_t first, int64_t last) {
    PassReader reader(pass);
    alignas(Complex) std::array<std::byte, kBlockLength * sizeof(double)> totals;
    const int64_t end = std::min(last * unit, pass.size());
    const int64_t most = kBlockLength / unit * unit;
    for (int64_t start = first * unit; start < end; start += most) {
      const int64_t count = std::min(most, end - start);
      reader.read(start, count, totals.data());
      consume(start, count, totals.data());
    }
  });
}

Terms totals_of(const SumPass& pass, int64_t most_stored, std::list<Scratchpad>& memory) {
  const DType dtype = widest_dtype(pass.terms.dtype);
  if (pass.size() > most_stored) {
    const auto make_reader = [&pass]() -> TermReader {
      return std::bind_front(&PassReader::read, std::make_shared<PassReader>(pass));
    };
    return {dtype, nullptr, make_reader, pass.steps_each()};
  }
  std::byte* stored = memory.emplace_back("totals", pass.size(), dtype).bytes();
  evaluate(pass, [&](int64_t first, int64_t count, const std::byte* totals) {
    convert(dtype, totals, dtype, stored + (first * width_of(dtype)), count);
  });
  return {dtype, stored};
}

void sum_terms(const TensorSpec& spec, Terms terms, AxisSet axes, const OutputView& output,
               double divisor) {
  if (count_of(spec) == 0) return fill(output.dtype, output.data, count_of(output), 0 / divisor);
  // A pass stores at most this many totals. That is enough for a first pass over long rows, which
  // then has work for every thread.
  const int64_t most_stored = std::clamp<int64_t>(count_of(spec) / 200, 1 << 15, 1 << 20);
  const int64_t parts = spec.dtype == DType::kComplex128 ? 2 : 1;
  int64_t outer = count_of(spec);
  int64_t inner = parts;
  std::list<SumPass> passes;
  std::list<Scratchpad> memory;
  for (int axis = spec.shape.rank() - 1; axis >= 0 || passes.empty();) {
    for (; axis >= 0 && !has_axis(axes, axis); --axis) {
      inner *= spec.shape[axis];
      outer /= spec.shape[axis];
    }
    int64_t length = 1;
    for (; axis >= 0 && has_axis(axes, axis); --axis) length *= spec.shape[axis];
    outer /= length;
    while (length > 1 || passes.empty()) {
      if (!passes.empty()) terms = totals_of(passes.back(), most_stored, memory);
      passes.push_back({terms, outer, length, inner});
      length = passes.back().pieces;
    }
  }

  const bool divides = kInexactDTypes.contains(output.dtype) && divisor != 1;
  evaluate(passes.back(), [&](int64_t first, int64_t count, std::byte* totals) {
    for (int64_t i = 0; divides && i < count; ++i) reinterpret_cast<double*>(totals)[i] /= divisor;
    convert(widest_dtype(spec.dtype), totals, output.dtype, address(output, first / parts),
            count / parts);
  });
}

}  // namespace

void sum_over(const InputView& input, AxisSet axes, const OutputView& output, double divisor) {
  DType dtype = working_dtype(input.dtype);
  if (dtype == DType::kInt64 && kInexactDTypes.contains(output.dtype)) dtype = DType::kFloat64;
  const int64_t parts = dtype == DType::kComplex128 ? 2 : 1;
  const Elements elements(input);
  const auto make_reader = [&]() -> TermReader {
    return [&](int64_t first, int64_t count, std::byte* to) {
      elements.read(first / parts, count / parts, dtype, to);
    };
  };
  sum_terms({dtype, input.shape},
            {real_dtype(dtype), elements.is_direct(dtype) ? input.data : nullptr, make_reader},
            axes, output, divisor);
}

void sum_over(const TensorSpec& terms, const std::function<TermReader()>& make_reader, AxisSet axes,
              const OutputView& output, double divisor) {
  sum_terms(terms, {terms.dtype, nullptr, make_reader}, axes, output, divisor);
}

AxisSet repeated_axes(const Shape& shape, const Shape& smaller) {
  AxisSet axes = 0;
  for (int axis = -shape.rank(); axis < 0; ++axis) {
    if (-axis > smaller.rank() || smaller[axis] == 1) axes |= only_axis(axis + shape.rank());
  }
  return axes;
}

void sum_to_shape(const InputView& input, const OutputView& output) {
  sum_over(input, repeated_axes(input.shape, output.shape), output);
}

}  // namespace tensan::internal
