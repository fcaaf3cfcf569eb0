#pragma once

#include <functional>

#include "tensan/ops/support/shapes.h"

namespace tensan::internal {

// Sums over `axes` in int64, double or complex double, in an order that depends on the shape alone.
// `divisor` applies if the output is not an integer.
void sum_over(const InputView& input, AxisSet axes, const OutputView& output, double divisor = 1);

// Writes `count` terms, from number `first` on in row-major order. Each reader is used by
// a single thread.
using TermReader = std::function<void(int64_t first, int64_t count, std::byte* to)>;

// As above, for floats or doubles that are computed as they are needed.
void sum_over(const TensorSpec& terms, const std::function<TermReader()>& make_reader, AxisSet axes,
              const OutputView& output, double divisor = 1);

// The axes of `shape` along which a tensor of shape `smaller` would be repeated.
AxisSet repeated_axes(const Shape& shape, const Shape& smaller);

// Undoes broadcasting: sums over the axes along which the output would be repeated.
void sum_to_shape(const InputView& input, const OutputView& output);

}  // namespace tensan::internal
