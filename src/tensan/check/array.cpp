#include "tensan/check/array.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>

#include "tensan/ops/operands.h"
#include "tensan/ops/support/plain.h"
#include "tensan/tensor/convert.h"

namespace tensan::internal {
namespace {

int64_t parts_of(DType dtype) { return kComplexDTypes.contains(dtype) ? 2 : 1; }

std::optional<int64_t> first_unequal(const Array& a, const Array& b) {
  if (a.bytes.empty() || std::memcmp(a.bytes.data(), b.bytes.data(), a.bytes.size()) == 0)
    return {};
  const auto offset = std::ranges::mismatch(a.bytes, b.bytes).in1 - a.bytes.begin();
  return offset / static_cast<int64_t>(element_bytes(a.dtype));
}

bool is_within(double actual, double expected, Limit limit, double most) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return true;
  expected = std::clamp(expected, -most, most);
  return std::abs(std::clamp(actual, -most, most) - expected) <=
         (limit.relative * std::abs(expected)) + limit.absolute;
}

// Any two non-finite complex numbers match, since libraries disagree about which parts are NaN. A
// limit of zero still compares the parts exactly.
bool is_within(std::complex<double> actual, std::complex<double> expected, Limit limit) {
  if (limit.relative + limit.absolute == 0) {
    return is_within(actual.real(), expected.real(), limit, HUGE_VAL) &&
           is_within(actual.imag(), expected.imag(), limit, HUGE_VAL);
  }
  const double size = std::abs(expected);
  if (!std::isfinite(size)) return !std::isfinite(std::abs(actual));
  return std::abs(actual - expected) <= (limit.relative * size) + limit.absolute;
}

}  // namespace

Array::Array(const TensorSpec& spec) : TensorSpec(spec), bytes(spec.size_bytes()) {}

Array::Array(const Tensor& tensor) : Array(spec_of(tensor)) {
  if (present) tensor.wait();
  if (!bytes.empty()) tensor.copy_to(bytes);
}

InputView Array::view() const {
  alignas(16) static constexpr std::byte kNothing = {};
  return {TensorSpec(*this), bytes.empty() && present ? &kNothing : bytes.data()};
}

Tensor Array::to_tensor() const {
  return present ? Tensor::from_bytes(dtype, shape, bytes) : Tensor();
}

Array Array::as(DType other) const {
  Array result({other, shape, present});
  convert(dtype, bytes.data(), other, result.bytes.data(), count());
  return result;
}

std::vector<double> Array::reals() const {
  std::vector<double> values(static_cast<size_t>(count() * parts_of(dtype)));
  convert(real_dtype(dtype), bytes.data(), DType::kFloat64, values.data(), std::ssize(values));
  return values;
}

void Array::set_reals(const std::vector<double>& values) {
  convert(DType::kFloat64, values.data(), real_dtype(dtype), bytes.data(), std::ssize(values));
}

double Array::largest_finite() const {
  double largest = 0;
  for (const double value : reals()) {
    if (std::abs(value) > largest && std::isfinite(value)) largest = std::abs(value);
  }
  return largest;
}

std::string Array::element(int64_t index) const {
  // Memory that was never written may not be a valid bool.
  if (dtype == DType::kBool)
    return fmt::format("{}", std::to_integer<int>(bytes[static_cast<size_t>(index)]));
  const Number value = get(view(), index);
  if (!is_inexact(dtype)) return fmt::format("{}", value.integer());
  const int digits = real_dtype(dtype) == DType::kFloat64 ? 17 : 9;
  const std::string real = fmt::format("{:.{}g}", value.real(), digits);
  return parts_of(dtype) == 1 ? real
                              : fmt::format("{}{:+.{}g}j", real, value.complex().imag(), digits);
}

std::string Array::describe(int64_t index) const {
  Position at = unravel(index, shape);
  std::string text;
  for (int axis = 0; axis < at.rank; ++axis)
    text += fmt::format("{}{}", axis == 0 ? "[" : ", ", at[axis]);
  return fmt::format("{}{} is {}", text, at.rank > 0 ? "]" : "", element(index));
}

std::optional<Place> first_difference(const Arrays& a, const Arrays& b) {
  for (size_t i = 0; i < a.size(); ++i) {
    if (const auto index = first_unequal(a[i], b[i])) return Place{i, *index};
  }
  return std::nullopt;
}

std::optional<int64_t> first_excess(const Array& actual, const Array& expected, Limit limit) {
  const std::optional<int64_t> first = first_unequal(actual, expected);
  if (!first || !is_inexact(actual.dtype)) return first;
  const std::vector<double> a = actual.reals();
  const std::vector<double> e = expected.reals();
  const double largest = limit.most > 0 ? limit.most : precision_of(actual.dtype).most;
  const double most = limit.relative + limit.absolute > 0 ? largest : HUGE_VAL;
  const bool is_complex = parts_of(actual.dtype) == 2;
  for (auto i = static_cast<size_t>(*first); std::cmp_less(i, actual.count()); ++i) {
    const bool within =
        is_complex ? is_within({a[2 * i], a[(2 * i) + 1]}, {e[2 * i], e[(2 * i) + 1]}, limit)
                   : is_within(a[i], e[i], limit, most);
    if (!within) return static_cast<int64_t>(i);
  }
  return std::nullopt;
}

const Precision& precision_of(DType dtype) {
  static constexpr Precision kHalf = {0x1p-10, 0x1p-14, 65504, 4e-3, 1e-2};
  static constexpr Precision kSingle = {FLT_EPSILON, FLT_MIN, FLT_MAX, 1e-5, 1e-4};
  static constexpr Precision kDouble = {DBL_EPSILON, DBL_MIN, DBL_MAX, 1e-12, 1e-10};
  if (dtype == DType::kFloat16) return kHalf;
  return real_dtype(dtype) == DType::kFloat32 ? kSingle : kDouble;
}

// These formats have few bits to spare, so their tolerances are only a few roundings.
const Precision* precision_of(WorkingPrecision format) {
  static constexpr Precision kHalf = {0x1p-10, 0x1p-14, 65504, 0x1p-9, 0x1p-10};
  static constexpr Precision kBrain = {0x1p-7, FLT_MIN, 0x1.fep127, 0x1p-6, 0x1p-7};
  if (format == WorkingPrecision::kOfOperands) return nullptr;
  return format == WorkingPrecision::kFloat16 ? &kHalf : &kBrain;
}

}  // namespace tensan::internal
