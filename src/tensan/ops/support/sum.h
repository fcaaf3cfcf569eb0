#pragma once

#include "tensan/ops/support/shapes.h"

namespace tensan::internal {

// Sums over `axes` in int64, double or complex double, in an order that depends on the shape alone.
// `divisor` applies if the output is not an integer.
void sum_over(const InputView& input, AxisSet axes, const OutputView& output, double divisor = 1);

// Undoes broadcasting: sums over the axes along which the output would be repeated.
void sum_to_shape(const InputView& input, const OutputView& output);

}  // namespace tensan::internal
