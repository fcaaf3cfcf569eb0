// Parameter types that take any C++ number without changing its value. With plain int64_t and
// double parameters, SIZE_MAX would silently become -1, and INT64_MAX would be rounded.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>

#include "tensan/tensor/dtype.h"

namespace tensan {

// A real number.
class Scalar {
 public:
  Scalar() = default;
  template <std::convertible_to<double> T>
  Scalar(const T& number)  // NOLINT(google-explicit-constructor)
      : value_(static_cast<long double>(number)), is_integral_(std::is_integral_v<T>) {}

  // The number, if it is whole and fits in int64_t.
  std::optional<int64_t> integer() const;

  // The nearest double, or an infinity if the number is too large for one.
  double real() const { return static_cast<double>(value_); }

  Scalar truncated() const;

  // For an integer dtype or bool, whether the dtype holds the number exactly. Any number fits the
  // other dtypes, which round it.
  bool fits(DType dtype) const;

  // Whether it is finite, but rounds to an infinity in `dtype`.
  bool overflows(DType dtype) const;

 private:
  friend class ParamValue;
  friend std::string to_string(const Scalar& number);

  long double value_ = 0;  // At least 64 significant bits, so every 64-bit integer is exact.
  bool is_integral_ = false;
};

std::string to_string(const Scalar& number);

// A count, an index or an axis.
class Integer {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Integer() = default;

  // Throws Error unless the number is whole and fits in int64_t.
  template <std::convertible_to<double> T>
  Integer(const T& number) : value_(exactly(number)) {}

  operator int64_t() const { return value_; }
  // NOLINTEND(google-explicit-constructor)

 private:
  static int64_t exactly(const Scalar& number);

  int64_t value_ = 0;
};

}  // namespace tensan
