#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace tensan {

inline constexpr int kMaxRank = 32;

// Both throw Error on overflow.
int64_t checked_add(int64_t a, int64_t b);
int64_t checked_multiply(int64_t a, int64_t b);

// Elements to step for each axis; may be zero or negative.
using Strides = std::array<int64_t, kMaxRank>;

// A tensor's extents. None is negative, and the product of any of them fits in int64_t.
class Shape {
 public:
  Shape() = default;  // Rank 0: one element.

  // These throw Error unless the above holds and there are at most kMaxRank extents.
  Shape(std::initializer_list<int64_t> extents);
  explicit Shape(std::span<const int64_t> extents);

  int rank() const { return rank_; }
  int64_t element_count() const { return element_count_; }
  std::span<const int64_t> extents() const { return {extents_.data(), static_cast<size_t>(rank_)}; }

  // A negative axis counts from the end. These throw Error if it is out of range.
  int64_t operator[](int axis) const { return extents_[position(axis)]; }
  size_t position(int axis) const;
  Shape with(int axis, int64_t extent) const;

  Shape drop_first(int count) const;
  Shape drop_last(int count) const;
  Shape append(const Shape& tail) const;

  // The strides of a tensor of this shape in row-major order.
  Strides dense_strides() const;

  friend bool operator==(const Shape&, const Shape&) = default;

 private:
  std::array<int64_t, kMaxRank> extents_{};
  int64_t element_count_ = 1;
  int rank_ = 0;
};

// As NumPy prints it: "(2, 3)", "(4,)" or "()".
std::string to_string(const Shape& shape);

namespace internal {

// The elements that Python's start:stop:step selects from an axis. The step must not be 0.
struct SliceRange {
  int64_t first;
  int64_t count;
};
SliceRange clamp_slice(int64_t extent, int64_t start, int64_t stop, int64_t step);

}  // namespace internal
}  // namespace tensan
