// Shape rules that several operators share. The errors say what was expected and what was given.
#pragma once

#include <cstdint>
#include <string_view>

#include "tensan/ops/params.h"
#include "tensan/tensor/tensor_view.h"

namespace tensan::internal {

void expect_rank(const TensorSpec& spec, std::string_view name, int least, int most = kMaxRank);

// Does nothing for an absent input.
void expect_shape(const TensorSpec& spec, std::string_view name, const Shape& expected);

// These check a parameter, and return its value.
int64_t expect_at_least(const Params& params, std::string_view name, int64_t least);
double expect_between(const Params& params, std::string_view name, double least, double most);

// Turns a possibly negative axis into an index from 0. As in NumPy and PyTorch, rank 0 counts as
// having one axis.
int axis_position(const Shape& shape, int64_t axis);

// The parameter `axis`. If it is none, `shape` is flattened first.
int axis_or_flatten(Shape& shape, const Params& params);

Shape broadcast(const Shape& a, const Shape& b);

// How to step through a tensor of `shape`, dense or not, as if it had been broadcast to `target`.
Strides broadcast_strides(const Shape& shape, const Shape& target);
Strides broadcast_strides(const Shape& shape, const Strides& own, const Shape& target);

// Bit i stands for axis i.
using AxisSet = uint64_t;

inline AxisSet only_axis(int position) { return AxisSet{1} << position; }
inline bool has_axis(AxisSet axes, int position) { return (axes & only_axis(position)) != 0; }

// The axes that the parameter `axis` lists, or all if it is none.
AxisSet listed_axes(const Shape& shape, const Params& params);

// `shape` without `axes` or, if `keep_axes`, with an extent of 1 for each.
Shape reduced(const Shape& shape, AxisSet axes, bool keep_axes);

// A tensor seen as a matrix whose rows run along some of its axes.
struct Rows {
  Rows(const Shape& shape, AxisSet row_axes);

  AxisSet axes;
  int64_t count = 1;
  int64_t length = 1;
};

// A tensor seen as having three axes, of which the middle one is the given one.
struct AxisSplit {
  AxisSplit(const Shape& shape, int position);

  int64_t outer = 1;
  int64_t extent = 1;
  int64_t inner = 1;
};

}  // namespace tensan::internal
