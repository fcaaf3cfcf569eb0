// For reference kernels: one element at a time, of any dtype, with no regard for speed.
#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <vector>

#include "tensan/ops/support/shapes.h"

namespace tensan::internal {

// An int64 that wraps, a double or a complex double. Mixed arithmetic gives the more general kind.
class Number {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Number(int64_t integer);
  Number(double real);
  Number(std::complex<double> value);
  // NOLINTEND(google-explicit-constructor)

  int64_t integer() const { return integer_; }
  double real() const { return value_.real(); }
  std::complex<double> complex() const { return value_; }
  bool is_nan() const { return value_ != value_; }  // NOLINT(misc-redundant-expression)

  friend Number operator+(const Number& a, const Number& b);
  friend Number operator*(const Number& a, const Number& b);
  friend bool operator<(const Number& a, const Number& b);
  friend void put(const OutputView& view, int64_t index, const Number& value);

 private:
  enum class Kind : uint8_t { kInteger, kReal, kComplex };

  Kind kind_;
  int64_t integer_ = 0;
  std::complex<double> value_;
};

Number get(const InputView& view, int64_t index);
void put(const OutputView& view, int64_t index, const Number& value);

// An element's index on each axis.
struct Position {
  int64_t& operator[](int axis) {
    return places[static_cast<size_t>(axis < 0 ? axis + rank : axis)];
  }

  int rank;
  std::array<int64_t, kMaxRank> places;
};

Position unravel(int64_t index, const Shape& shape);

// The flat index of `position` in `shape`. The position may be in a larger shape that
// `shape` broadcasts to.
int64_t ravel(const Position& position, const Shape& shape);

inline int64_t broadcast_index(int64_t index, const Shape& target, const Shape& shape) {
  return target == shape ? index : ravel(unravel(index, target), shape);
}

// For each element of a reduction over `axes`, the indices of the elements that go into it.
std::vector<std::vector<int64_t>> groups_along(const Shape& shape, AxisSet axes);

}  // namespace tensan::internal
