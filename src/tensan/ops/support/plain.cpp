#include "tensan/ops/support/plain.h"

#include "tensan/ops/support/kernel.h"

namespace tensan::internal {

Number::Number(int64_t integer)
    : kind_(Kind::kInteger), integer_(integer), value_(static_cast<double>(integer)) {}
Number::Number(double real) : kind_(Kind::kReal), value_(real) {}
Number::Number(Complex value) : kind_(Kind::kComplex), value_(value) {}

Number operator+(const Number& a, const Number& b) {
  const Number::Kind kind = std::max(a.kind_, b.kind_);
  if (kind == Number::Kind::kInteger) return plus(a.integer_, b.integer_);
  if (kind == Number::Kind::kReal) return a.real() + b.real();
  return a.value_ + b.value_;
}

Number operator*(const Number& a, const Number& b) {
  const Number::Kind kind = std::max(a.kind_, b.kind_);
  if (kind == Number::Kind::kInteger) return times(a.integer_, b.integer_);
  if (kind == Number::Kind::kReal) return a.real() * b.real();
  return a.value_ * b.value_;
}

bool operator<(const Number& a, const Number& b) {
  const bool exact = std::max(a.kind_, b.kind_) == Number::Kind::kInteger;
  return exact ? a.integer_ < b.integer_ : a.real() < b.real();
}

Number get(const InputView& view, int64_t index) {
  const auto as = [&]<class T>(T value) {
    const std::byte* element =
        view.strides == nullptr ? address(view, index) : Elements(view).at(index);
    convert(view.dtype, element, kDTypeOf<T>, &value, 1);
    return Number(value);
  };
  if (kComplexDTypes.contains(view.dtype)) return as(Complex());
  return kFloatDTypes.contains(view.dtype) ? as(0.0) : as(int64_t{0});
}

void put(const OutputView& view, int64_t index, const Number& value) {
  if (value.kind_ == Number::Kind::kInteger) {
    convert(DType::kInt64, &value.integer_, view.dtype, address(view, index), 1);
  } else {
    convert(DType::kComplex128, &value.value_, view.dtype, address(view, index), 1);
  }
}

Position unravel(int64_t index, const Shape& shape) {
  const std::span<const int64_t> extents = shape.extents();
  Position position = {shape.rank(), {}};
  for (size_t axis = extents.size(); axis > 0; --axis) {
    position.places[axis - 1] = index % extents[axis - 1];
    index /= extents[axis - 1];
  }
  return position;
}

int64_t ravel(const Position& position, const Shape& shape) {
  int64_t index = 0;
  auto axis = static_cast<size_t>(position.rank - shape.rank());
  for (const int64_t extent : shape.extents()) {
    index = (index * extent) + (extent == 1 ? 0 : position.places[axis]);
    ++axis;
  }
  return index;
}

std::vector<std::vector<int64_t>> groups_along(const Shape& shape, AxisSet axes) {
  const Shape kept = reduced(shape, axes, /*keep_axes=*/true);
  std::vector<std::vector<int64_t>> groups(static_cast<size_t>(kept.element_count()));
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    groups[static_cast<size_t>(ravel(unravel(i, shape), kept))].push_back(i);
  }
  return groups;
}

}  // namespace tensan::internal
