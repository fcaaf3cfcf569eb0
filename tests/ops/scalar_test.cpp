// A C++ number keeps its value wherever it enters the library, or is refused.

#include <cfloat>
#include <limits>

#include "tensan/ops/registry.h"
#include "tests/support/errors.h"
#include "tests/support/tensors.h"

namespace tensan::test {
namespace {

using Exact = long double;

struct EdgeNumber {
  Operand operand;
  Scalar scalar;
  Exact value;
};

template <class... T>
std::vector<EdgeNumber> ends_of() {
  std::vector<EdgeNumber> numbers;
  const auto add = [&](auto number) { numbers.push_back({number, number, Exact(number)}); };
  ((add(std::numeric_limits<T>::lowest()), add(std::numeric_limits<T>::max())), ...);
  add((int64_t{1} << 53) + 1);
  add(0x1p53L + 1);
  add(uint64_t{1} << 63);
  add(-0x1p63L - 1);
  return numbers;
}

std::vector<EdgeNumber> edge_numbers() {
  return ends_of<bool, char, signed char, unsigned char, char16_t, char32_t, wchar_t, short,
                 unsigned short, int, unsigned, long, unsigned long, long long, unsigned long long,
                 float, double, long double>();
}

Exact first_of(const Tensor& tensor) {
  if (tensor.dtype() == DType::kInt64) return tensor.to_vector<int64_t>()[0];
  return reals_in(tensor)[0];
}

// What an element of the dtype becomes when it is given the number, if it can be.
std::optional<Exact> stored_as(DType dtype, Exact value) {
  return visit(real_dtype(dtype), [&]<class T>() -> std::optional<Exact> {
    if constexpr (std::is_integral_v<T>) {
      if (value < std::numeric_limits<T>::min() || value > std::numeric_limits<T>::max()) return {};
      return value;
    } else if constexpr (std::is_same_v<T, Float16>) {
      return static_cast<float>(Float16(static_cast<double>(value)));
    } else {
      return std::real(static_cast<decltype(std::real(T()))>(value));
    }
  });
}

void expect_value(const std::optional<Exact>& expected, const std::function<Tensor()>& compute) {
  if (expected) {
    EXPECT_EQ(first_of(compute()), *expected);
  } else {
    EXPECT_THROW(compute(), Error);
  }
}

TEST(Scalars, EveryTypeMeetsEveryDTypeAtTheEndsOfItsRange) {
  for (const DType dtype : kAllDTypes) {
    const Tensor zero = Tensor::zeros(dtype, {1});
    const Tensor one = Tensor::full(dtype, {1}, 1);
    const Tensor no = Tensor::zeros(DType::kBool, {1});
    for (const EdgeNumber& number : edge_numbers()) {
      SCOPED_TRACE(std::string(to_string(dtype)) + " and " + to_string(number.scalar));
      const Operand& n = number.operand;
      const std::optional<Exact> stored = stored_as(dtype, number.value);
      const std::optional<Exact> finite = stored && std::isinf(*stored) ? std::nullopt : stored;
      expect_value(finite, [&] { return one * n; });
      expect_value(finite, [&] { return n + zero; });
      expect_value(finite, [&] { return Tensor::zeros(dtype, {1}) += n; });
      expect_value(stored, [&] { return where(no, one, n); });
      expect_value(dtype == DType::kBool ? std::optional<Exact>(number.value != 0) : stored,
                   [&] { return Tensor::full(dtype, {1}, number.scalar); });
      const bool is_double = std::abs(number.value) <= DBL_MAX;
      expect_value(is_double ? stored : std::nullopt,
                   [&] { return pad(one, 1, PadMode::kConstant, number.scalar); });
      if (kComplexDTypes.contains(dtype)) continue;

      const auto unless_refused = [&](Exact value) {
        return stored ? std::optional(value) : stored;
      };
      expect_value(unless_refused(std::min<Exact>(1, stored.value_or(0))),
                   [&] { return minimum(one, n); });
      expect_value(unless_refused(std::max<Exact>(1, stored.value_or(0))),
                   [&] { return clip(one, n, Tensor()); });
      expect_value(unless_refused(number.value < 1), [&] { return less(n, one); });
      expect_value(unless_refused(number.value < 1), [&] { return greater(one, n); });
    }
  }
}

TEST(Scalars, LargeUnsignedNumbersStayPositive) {
  const Tensor w = vector_of({3});
  EXPECT_EQ((w * UINT64_MAX).item(), 3 * 0x1p64);
  EXPECT_EQ(minimum(w, SIZE_MAX).item(), 3);
  EXPECT_EQ(OpCall(find_op("clip"), {w}, {{"a_max", SIZE_MAX}}).run()[0].item(), 3);
  EXPECT_ERROR(cast(w, DType::kInt64) * UINT64_MAX,
               "expected the number to be a value of int64, got 18446744073709551615");
}

TEST(Scalars, ANumberBeyondAFloatDTypeIsStillFinite) {
  const Tensor x = vector_of({-INFINITY, -65504, 65504, INFINITY}, DType::kFloat16);
  EXPECT_HOLDS(less(x, 100000), {1, 1, 1, 0});
  EXPECT_HOLDS(greater(x, 100000), {0, 0, 0, 1});
  EXPECT_HOLDS(less(x, -100000), {1, 0, 0, 0});
  EXPECT_HOLDS(less(-100000, x), {0, 1, 1, 1});
  EXPECT_ERROR(x / 100000, "expected the number to be in the range of float16, got 100000");
  EXPECT_ERROR(equal(x, 1e5), "in the range of float16");
  EXPECT_HOLDS(equal(x, INFINITY), {0, 0, 0, 1});
}

TEST(Scalars, FullAndAlphaAreExact) {
  EXPECT_HOLDS(Tensor::full(DType::kInt8, {1}, -128.9), {-128});
  EXPECT_TRUE(std::signbit(Tensor::full(DType::kFloat32, {1}, -0.0).item()));
  EXPECT_ERROR(Tensor::full(DType::kInt32, {1}, NAN), "expected a value in the range of int32");
  const Tensor zero = Tensor::zeros(DType::kInt64, {1});
  EXPECT_EQ(first_of(index_add(zero, zero, zero + 1, 0, INT64_MAX)), INT64_MAX);
  EXPECT_ERROR(index_add(zero, zero, zero, 0, UINT64_MAX), "expected alpha to be a value of int64");
}

TEST(Scalars, CountsAndAxesAreNeitherWrappedNorTruncated) {
  const Tensor x = tensor_of({1, 3}, {1, 2, 3});
  constexpr const char* kRefusal = "expected a 64-bit signed integer";
  EXPECT_ERROR(sum(x, SIZE_MAX), kRefusal);
  EXPECT_ERROR(sum(x, 0.5), kRefusal);
  EXPECT_ERROR(softmax(x, SIZE_MAX), kRefusal);
  EXPECT_ERROR(cumsum(x, SIZE_MAX), kRefusal);
  EXPECT_ERROR(tril(x, SIZE_MAX), kRefusal);
  EXPECT_ERROR(slice(x, 1, 0, SIZE_MAX), kRefusal);
  EXPECT_ERROR(x.slice(1, 0, SIZE_MAX), kRefusal);
  EXPECT_ERROR(x.slice(int64_t{1} << 32, 0, 1), "axis 4294967296 is out of range");
  EXPECT_ERROR(OpCall(find_op("tril"), {x}, {{"k", SIZE_MAX}}), "k to be a 64-bit integer");
  EXPECT_HOLDS(slice(x, size_t{1}, std::optional<int64_t>(1), INT64_MAX), {2, 3});
  EXPECT_HOLDS(x.slice(1, INT64_MAX, INT64_MIN, INT64_MIN), {3});
}

TEST(Scalars, TypedParametersAreExactOrRefused) {
  const auto padded = [](DType dtype, const std::string& value) {
    Params params = {{"pad_width", 1}};
    params.parse("constant_values=" + value, find_op("pad").params);
    return first_of(OpCall(find_op("pad"), {Tensor::zeros(dtype, {1})}, params).run()[0]);
  };
  EXPECT_EQ(padded(DType::kInt64, "9223372036854775807"), INT64_MAX);
  EXPECT_EQ(padded(DType::kInt64, "-9223372036854775808"), INT64_MIN);
  EXPECT_EQ(padded(DType::kFloat64, "18446744073709551615"), 0x1p64);
  EXPECT_ERROR(padded(DType::kInt64, "9223372036854775808"), "a value of int64");
  EXPECT_ERROR(padded(DType::kInt64, "-9223372036854775809"), "a value of int64");
  EXPECT_ERROR(padded(DType::kUint8, "-1"), "a value of uint8");
  EXPECT_ERROR(padded(DType::kFloat64, "1e999"), "to be a number");
}

}  // namespace
}  // namespace tensan::test
