#include "tensan/tensor/scalar.h"

#include <cmath>
#include <limits>

#include "tensan/diag/fail.h"

namespace tensan {

static_assert(std::numeric_limits<long double>::digits >= 64);

std::optional<int64_t> Scalar::integer() const {
  if (value_ != std::trunc(value_) || value_ < -0x1p63L || value_ >= 0x1p63L) return std::nullopt;
  return static_cast<int64_t>(value_);
}

Scalar Scalar::truncated() const { return std::trunc(value_); }

bool Scalar::fits(DType dtype) const {
  return visit(dtype, [&]<class T> {
    if constexpr (std::is_integral_v<T>) {
      return integer() && value_ >= std::numeric_limits<T>::min() &&
             value_ <= std::numeric_limits<T>::max();
    } else {
      return true;
    }
  });
}

bool Scalar::overflows(DType dtype) const {
  if (!std::isfinite(value_)) return false;
  switch (real_dtype(dtype)) {
    case DType::kFloat16: return std::isinf(static_cast<float>(Float16(real())));
    case DType::kFloat32: return std::isinf(static_cast<float>(real()));
    case DType::kFloat64: return std::isinf(real());
    default: return false;
  }
}

std::string to_string(const Scalar& number) {
  if (number.is_integral_) return fmt::format("{:.0f}", number.value_);
  return number.value_ == number.real() ? fmt::format("{}", number.real())
                                        : fmt::format("{}", number.value_);
}

int64_t Integer::exactly(const Scalar& number) {
  const std::optional<int64_t> integer = number.integer();
  if (!integer) internal::fail("expected a 64-bit signed integer, got {}", to_string(number));
  return *integer;
}

}  // namespace tensan
