// The audit's own copies of tensors, and how it compares them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensan/ops/record.h"
#include "tensan/tensor/tensor.h"

namespace tensan::internal {

// A dense copy that belongs to no engine.
struct Array : TensorSpec {
  explicit Array(const TensorSpec& spec);  // Zeros.
  explicit Array(const Tensor& tensor);    // Waits for it. Absent if it is undefined.

  int64_t count() const { return shape.element_count(); }
  InputView view() const;
  Tensor to_tensor() const;  // On the current engine.
  Array as(DType other) const;

  // The elements as doubles. A complex element gives two.
  std::vector<double> reals() const;
  void set_reals(const std::vector<double>& values);

  double largest_finite() const;  // In magnitude.

  // "[1, 2] is 0.5".
  std::string describe(int64_t index) const;
  std::string element(int64_t index) const;

  std::vector<std::byte> bytes;
};

using Arrays = std::vector<Array>;

// Which element of which array.
struct Place {
  size_t array;
  int64_t index;
};

std::optional<Place> first_difference(const Arrays& a, const Arrays& b);  // Bit for bit.

// An element may be off by `relative` times its own size, plus `absolute`.
struct Limit {
  double relative = 0;
  double absolute = 0;
  double most = 0;  // If set, it replaces the dtype's largest number.
};

// The index of the first element that is off by more than `limit`. Integers must be equal. NaN
// matches NaN, and an infinity matches what is close to overflowing.
std::optional<int64_t> first_excess(const Array& actual, const Array& expected, Limit limit);

// The numeric limits and tolerances of a floating-point or complex dtype.
struct Precision {
  double epsilon;
  double least;  // The smallest normal number.
  double most;
  double elementwise_tolerance;
  double accumulated_tolerance;
};
const Precision& precision_of(DType dtype);

// Null for kOfOperands.
const Precision* precision_of(WorkingPrecision format);

inline bool is_inexact(DType dtype) { return (kFloatDTypes | kComplexDTypes).contains(dtype); }

}  // namespace tensan::internal
