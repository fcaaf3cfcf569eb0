#include "tensan/tensor/shape.h"

#include <algorithm>

#include "tensan/diag/fail.h"

namespace tensan {
namespace {

using internal::fail;

std::string format_extents(std::span<const int64_t> extents) {
  std::string text = "(";
  for (const int64_t extent : extents)
    text += (text.size() > 1 ? ", " : "") + std::to_string(extent);
  return text + (extents.size() == 1 ? ",)" : ")");
}

size_t checked_axis_count(const Shape& shape, int count) {
  if (count < 0 || count > shape.rank()) fail("shape {} has no {} axes", to_string(shape), count);
  return static_cast<size_t>(count);
}

}  // namespace

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("size overflows: {} + {}", a, b);
  return sum;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("size overflows: {} * {}", a, b);
  return product;
}

Shape::Shape(std::initializer_list<int64_t> extents)
    : Shape(std::span(extents.begin(), extents.size())) {}

Shape::Shape(std::span<const int64_t> extents) {
  if (extents.size() > kMaxRank) fail("rank {} is above the limit of {}", extents.size(), kMaxRank);
  rank_ = static_cast<int>(extents.size());
  std::ranges::copy(extents, extents_.begin());

  // Zeros are left out so that the strides of an empty tensor cannot overflow either.
  int64_t product = 1;
  for (const int64_t extent : extents) {
    if (extent < 0) fail("shape {} has a negative extent", format_extents(extents));
    if (__builtin_mul_overflow(product, std::max<int64_t>(extent, 1), &product)) {
      fail("the size of shape {} overflows", format_extents(extents));
    }
    element_count_ *= extent;
  }
}

size_t Shape::position(int axis) const {
  if (axis < -rank_ || axis >= rank_) {
    fail("axis {} is out of range for shape {}", axis, to_string(*this));
  }
  return static_cast<size_t>(axis < 0 ? axis + rank_ : axis);
}

Shape Shape::with(int axis, int64_t extent) const {
  auto changed = extents_;
  changed[position(axis)] = extent;
  return Shape(std::span(changed).first(extents().size()));
}

Shape Shape::drop_first(int count) const {
  return Shape(extents().subspan(checked_axis_count(*this, count)));
}

Shape Shape::drop_last(int count) const {
  return Shape(extents().first(extents().size() - checked_axis_count(*this, count)));
}

Shape Shape::append(const Shape& tail) const {
  std::array<int64_t, size_t{2} * kMaxRank> joined;
  std::ranges::copy(tail.extents(), std::ranges::copy(extents(), joined.begin()).out);
  return Shape(std::span(joined).first(extents().size() + tail.extents().size()));
}

Strides Shape::dense_strides() const {
  Strides strides{};
  int64_t step = 1;
  for (size_t axis = extents().size(); axis > 0; --axis) {
    strides[axis - 1] = step;
    step *= std::max<int64_t>(extents_[axis - 1], 1);
  }
  return strides;
}

std::string to_string(const Shape& shape) { return format_extents(shape.extents()); }

internal::SliceRange internal::clamp_slice(int64_t extent, int64_t start, int64_t stop,
                                           int64_t step) {
  const int64_t lowest = step > 0 ? 0 : -1;
  const auto clamp = [&](int64_t bound) {
    return std::clamp(bound < 0 ? bound + extent : bound, lowest, extent + lowest);
  };
  const int64_t distance = clamp(stop) - clamp(start);
  const int64_t direction = step > 0 ? 1 : -1;
  return {clamp(start), distance * direction > 0 ? ((distance - direction) / step) + 1 : 0};
}

}  // namespace tensan
