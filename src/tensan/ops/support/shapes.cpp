#include "tensan/ops/support/shapes.h"

#include <algorithm>

#include "tensan/diag/fail.h"

namespace tensan::internal {

void expect_rank(const TensorSpec& spec, std::string_view name, int least, int most) {
  if (spec.shape.rank() >= least && spec.shape.rank() <= most) return;
  std::string range = fmt::format("{} to {}", least, most);
  if (least == most) range = fmt::format("{}", least);
  if (least == 0) range = fmt::format("at most {}", most);
  if (most == kMaxRank) range = fmt::format("at least {}", least);
  fail("expected {} to have {} {}, got shape {}", name, range,
       range.ends_with(" 1") || range == "1" ? "axis" : "axes", to_string(spec.shape));
}

void expect_shape(const TensorSpec& spec, std::string_view name, const Shape& expected) {
  if (!spec.present || spec.shape == expected) return;
  fail("expected {} to have shape {}, got {}", name, to_string(expected), to_string(spec.shape));
}

int64_t expect_at_least(const Params& params, std::string_view name, int64_t least) {
  const int64_t value = params.integer(name);
  if (value < least) fail("expected {} to be at least {}, got {}", name, least, value);
  return value;
}

double expect_between(const Params& params, std::string_view name, double least, double most) {
  const double value = params.real(name);
  if (value >= least && value <= most) return value;
  fail("expected {} to be from {} to {}, got {}", name, least, most, value);
}

int axis_position(const Shape& shape, int64_t axis) {
  const int rank = std::max(shape.rank(), 1);
  if (axis < -rank || axis >= rank) {
    fail("expected an axis from {} to {} for shape {}, got {}", -rank, rank - 1, to_string(shape),
         axis);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

int axis_or_flatten(Shape& shape, const Params& params) {
  if (params.is_none("axis") || shape.rank() == 0) shape = {shape.element_count()};
  return params.is_none("axis") ? 0 : axis_position(shape, params.integer("axis"));
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (a == b) return a;
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  const Shape& longer = a.rank() < b.rank() ? b : a;
  Strides extents = {};
  std::ranges::copy(longer.extents(), extents.begin());
  for (int axis = -shorter.rank(); axis < 0; ++axis) {
    int64_t& extent = extents[longer.position(axis)];
    if (extent == 1) extent = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != extent) {
      fail("expected shapes that broadcast together, got {} and {}", to_string(a), to_string(b));
    }
  }
  return Shape(std::span(extents).first(longer.extents().size()));
}

Strides broadcast_strides(const Shape& shape, const Shape& target) {
  return broadcast_strides(shape, shape.dense_strides(), target);
}

Strides broadcast_strides(const Shape& shape, const Strides& own, const Shape& target) {
  Strides strides = {};
  for (int axis = -shape.rank(); axis < 0; ++axis) {
    if (shape[axis] != 1) strides[target.position(axis)] = own[shape.position(axis)];
  }
  return strides;
}

AxisSet listed_axes(const Shape& shape, const Params& params) {
  if (params.is_none("axis")) return only_axis(shape.rank()) - 1;
  AxisSet axes = 0;
  for (const int64_t axis : params.integers("axis")) {
    const int position = axis_position(shape, axis);
    if (has_axis(axes, position)) fail("expected distinct axes, got axis {} twice", position);
    axes |= only_axis(position);
  }
  return axes;
}

Shape reduced(const Shape& shape, AxisSet axes, bool keep_axes) {
  Strides extents = {};
  size_t rank = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!has_axis(axes, axis) || keep_axes)
      extents[rank++] = has_axis(axes, axis) ? 1 : shape[axis];
  }
  return Shape(std::span(extents).first(rank));
}

Rows::Rows(const Shape& shape, AxisSet row_axes) : axes(row_axes) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    (has_axis(axes, axis) ? length : count) *= shape[axis];
  }
}

AxisSplit::AxisSplit(const Shape& shape, int position) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    (axis < position ? outer : (axis == position ? extent : inner)) *= shape[axis];
  }
}

}  // namespace tensan::internal
