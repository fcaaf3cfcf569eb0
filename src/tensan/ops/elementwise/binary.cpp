#include "tensan/engine/engine.h"
#include "tensan/ops/call.h"
#include "tensan/ops/elementwise/elementwise.h"
#include "tensan/ops/elementwise/rule.h"
#include "tensan/ops/registry.h"

namespace tensan {
namespace internal {
namespace {

template <class T>
using Pair = std::array<T, 2>;

// clang-format off
struct Add {
  static constexpr DTypeSet kDTypes = kAnyDType;
  template <class T> static constexpr auto kVector = &VectorKernels<T>::add;
  template <class T> static T value(T a, T b) { return plus(a, b); }
  template <class T> static Pair<T> slopes(T /*y*/, T /*a*/, T /*b*/) { return {1, 1}; }
};

struct Subtract {
  static constexpr DTypeSet kDTypes = kNumberDTypes;
  template <class T> static constexpr auto kVector = &VectorKernels<T>::subtract;
  template <class T> static T value(T a, T b) { return minus(a, b); }
  template <class T> static Pair<T> slopes(T /*y*/, T /*a*/, T /*b*/) { return {1, -1}; }
};

struct Multiply {
  static constexpr DTypeSet kDTypes = kAnyDType;
  template <class T> static constexpr auto kVector = &VectorKernels<T>::multiply;
  template <class T> static T value(T a, T b) { return times(a, b); }
  template <class T> static Pair<T> slopes(T /*y*/, T a, T b) { return {b, a}; }
};

struct Divide {
  static constexpr DTypeSet kDTypes = kAnyDType;
  static constexpr Integers kIntegers = Integers::kBecomeDoubles;
  template <class T> static constexpr auto kVector = &VectorKernels<T>::divide;
  template <class T> static T value(T a, T b) { return a / b; }
  template <class T> static Pair<T> slopes(T y, T /*a*/, T b) { return {1 / b, -y / b}; }
};

// As in PyTorch, equal inputs each get half of the gradient.
struct Maximum {
  static constexpr DTypeSet kDTypes = kOrderedDTypes;
  template <class T> static T value(T a, T b) { return a >= b || is_nan(a) ? a : b; }
  template <class T> static Pair<T> slopes(T /*y*/, T a, T b) {
    return a == b ? Pair<T>{0.5, 0.5} : Pair<T>{T(!(a < b)), T(!(b < a))};
  }
};

struct Minimum {
  static constexpr DTypeSet kDTypes = kOrderedDTypes;
  template <class T> static T value(T a, T b) { return a <= b || is_nan(a) ? a : b; }
  template <class T> static Pair<T> slopes(T y, T a, T b) { return Maximum::slopes(y, -a, -b); }
};

struct Equal {
  static constexpr DTypeSet kDTypes = kAnyDType;
  template <class T> static bool value(T a, T b) { return a == b; }
};

struct Less {
  static constexpr DTypeSet kDTypes = kOrderedDTypes;
  template <class T> static bool value(T a, T b) { return a < b; }
};

struct Greater {
  static constexpr DTypeSet kDTypes = kOrderedDTypes;
  template <class T> static bool value(T a, T b) { return a > b; }
};

struct Where {
  static constexpr DTypeSet kDTypes = kAnyDType;
  template <class T> static T value(T condition, T x, T y) { return condition != T(0) ? x : y; }
  template <class T> static std::array<T, 3> slopes(T /*result*/, T condition, T /*x*/, T /*y*/) {
    return {0, condition, 1 - condition};
  }
};

struct Clip {
  static constexpr DTypeSet kDTypes = kOrderedDTypes;
  template <class T> static T value(T x, T low, T high) { return Minimum::value(Maximum::value(x, low), high); }
  template <class T> static std::array<T, 3> slopes(T /*y*/, T x, T low, T high) {
    return {T(x >= low && x <= high), T(x < low && low <= high), T(x > high || low > high)};
  }
};
// clang-format on

template <class T>
T power_by_squaring(T base, int64_t exponent) {
  T result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = times(result, base);
    if (exponent > 1) base = times(base, base);
  }
  return result;
}

// As in NumPy: exact for small whole exponents, and defined at zero.
Complex complex_power(Complex base, Complex exponent) {
  const double whole = exponent.real();
  if (exponent == 0.0) return 1;
  if (base == 0.0) return whole > 0 ? Complex(0) : Complex(std::nan(""), std::nan(""));
  if (exponent.imag() != 0 || whole != std::trunc(whole) || std::abs(whole) >= 100) {
    return std::pow(base, exponent);
  }
  const Complex result = power_by_squaring(base, static_cast<int64_t>(std::abs(whole)));
  return whole < 0 ? 1.0 / result : result;
}

struct Power {
  static constexpr DTypeSet kDTypes = kNumberDTypes;

  template <class T>
  static T value(T base, T exponent) {
    if constexpr (std::is_integral_v<T>) {
      if (exponent < 0) fail("expected an integer's exponent to be at least 0, got {}", exponent);
      return power_by_squaring(base, exponent);
    } else if constexpr (std::is_same_v<T, Complex>) {
      return complex_power(base, exponent);
    } else {
      return std::pow(base, exponent);
    }
  }

  template <class T>
  static Pair<T> slopes(T y, T base, T exponent) {
    return {exponent == 0 ? 0 : exponent * std::pow(base, exponent - 1),
            base == 0 && exponent >= 0 ? 0 : y * std::log(base)};
  }
};

Sample sample_power(Sampler& sampler, DType dtype) {
  Sample sample = sample_elementwise(sampler, dtype, 2);
  const Shape shape = sample.inputs[1].shape();
  if (kIntegerDTypes.contains(dtype)) sample.inputs[1] = sampler.tensor(dtype, shape, 0, 70);
  return sample;
}

void add_where(OpList& list) {
  OpRecord& record = add_rule<Where>(list, "where", "x where the condition holds, and y elsewhere");
  record.inputs = {{"condition", InputRole::kMask}, {"x"}, {"y"}};
  record.sample = [](Sampler& sampler, DType dtype) {
    Sample sample = sample_elementwise(sampler, dtype, 3);
    sample.inputs[0] = sampler.tensor(DType::kBool, sample.inputs[0].shape());
    return sample;
  };
}

constexpr std::array kBoundNames = {"a_min", "a_max"};

Specs infer_clip(InputSpecs inputs, const Params& params) {
  Specs operands = {inputs[0]};
  for (size_t i = 0; i < kBoundNames.size(); ++i) {
    if (inputs[i + 1].present) operands.push_back(inputs[i + 1]);
    if (params.is_none(kBoundNames[i])) continue;
    if (inputs[i + 1].present) fail("{} is given as both a tensor and a number", kBoundNames[i]);
    // A bound outside a narrow integer dtype's range is allowed if it clips nothing: a minimum
    // below the range, or a maximum above it.
    const double bound = params.real(kBoundNames[i]);
    const bool is_loose =
        bound == std::trunc(bound) && std::abs(bound) < 0x1p63 && (i == 0) == (bound < 0);
    if (!is_loose) check_representable(inputs[0].dtype, params, kBoundNames[i]);
  }
  if (operands.size() == 1 && params.is_none("a_min") && params.is_none("a_max")) {
    fail("expected a_min or a_max, got neither");
  }
  return kRule<Clip>.infer(operands);
}

// The three operands, with numbers and missing bounds made into tensors of rank 0.
class ClipOperands {
 public:
  ClipOperands(std::span<const InputView> inputs, const Params& params)
      : views_{inputs[0], inputs[1], inputs[2]} {
    const bool is_real = kFloatDTypes.contains(inputs[0].dtype);
    const Params unbounded = {
        {"a_min", is_real ? ParamValue(-kInfinity<double>) : ParamValue(INT64_MIN)},
        {"a_max", is_real ? ParamValue(kInfinity<double>) : ParamValue(INT64_MAX)}};
    for (size_t i = 0; i < kBoundNames.size(); ++i) {
      if (views_[i + 1].present) continue;
      views_[i + 1] =
          bounds_[i].emplace(is_real ? inputs[0].dtype : DType::kInt64,
                             params.is_none(kBoundNames[i]) ? unbounded : params, kBoundNames[i]);
    }
  }

  std::span<const InputView> views() const { return views_; }

 private:
  std::array<InputView, 3> views_;
  Pair<std::optional<Constant>> bounds_;
};

void clip_backward(const Backward& args) {
  const ClipOperands operands(args.inputs, args.params);
  kRule<Clip>.differentiate(
      {operands.views(), args.outputs, args.grads, args.targets, args.params});
}

Sample sample_clip(Sampler& sampler, DType dtype) {
  Sample sample = sample_elementwise(sampler, dtype, 3);
  const int64_t missing = sampler.between(-2, 1);
  for (size_t i = 0; i < kBoundNames.size(); ++i) {
    if (std::cmp_not_equal(i, missing) && sampler.coin()) continue;
    sample.inputs[i + 1] = {};
    if (std::cmp_equal(i, missing)) continue;
    const double step = kFloatDTypes.contains(dtype) ? 0.3 : 1;
    sample.params.set(kBoundNames[i], step * static_cast<double>(sampler.between(0, 1)));
  }
  return sample;
}

void add_clip(OpList& list) {
  OpRecord& record =
      add_rule<Clip>(list, "clip", "a, limited by bounds that are tensors or numbers");
  record.inputs = {{"a"},
                   {"a_min", InputRole::kData, Arity::kOptional},
                   {"a_max", InputRole::kData, Arity::kOptional}};
  record.params = {ParamSpec::optional("a_min", ParamType::kReal).or_name("min"),
                   ParamSpec::optional("a_max", ParamType::kReal).or_name("max")};
  record.infer = infer_clip;
  record.kernel = [](const KernelArgs& args) {
    kRule<Clip>.run({ClipOperands(args.inputs, args.params).views(), args.outputs, args.params});
  };
  record.reference = [](const KernelArgs& args) {
    kRule<Clip>.run_plainly(
        {ClipOperands(args.inputs, args.params).views(), args.outputs, args.params});
  };
  record.gradient = gradient_from<clip_backward>;
  record.sample = sample_clip;
}

double largest_finite(DType dtype) {
  if (real_dtype(dtype) == DType::kFloat16) return 65504;
  return real_dtype(dtype) == DType::kFloat32 ? std::numeric_limits<float>::max()
                                              : std::numeric_limits<double>::max();
}

Tensor update(const char* name, const Tensor& a, const Operand& b) {
  OpCall(find_op(name), {a, b.beside(a, Operand::Overflow::kRefuse)}).run_into({a});
  return a;
}

}  // namespace

// X(name, rule, Overflow for a number as x1, Overflow for a number as x2, summary)
//
// For less and greater, the direction of rounding keeps the comparison exact, even
// against an infinity.
#define TENSAN_BINARY_OPS(X)                                           \
  X(add, Add, kRefuse, kRefuse, "x1 + x2")                             \
  X(subtract, Subtract, kRefuse, kRefuse, "x1 - x2")                   \
  X(multiply, Multiply, kRefuse, kRefuse, "x1 * x2")                   \
  X(divide, Divide, kRefuse, kRefuse, "x1 / x2; float64 for integers") \
  X(maximum, Maximum, kInfinity, kInfinity, "The larger, or NaN")      \
  X(minimum, Minimum, kInfinity, kInfinity, "The smaller, or NaN")     \
  X(equal, Equal, kRefuse, kRefuse, "x1 == x2")                        \
  X(less, Less, kRoundDown, kRoundUp, "x1 < x2")                       \
  X(greater, Greater, kRoundUp, kRoundDown, "x1 > x2")                 \
  X(power, Power, kRefuse, kRefuse, "x1 to the power of x2")

void add_binary_ops(OpList& list) {
#define TENSAN_X(name, rule, left, right, summary) add_rule<rule>(list, #name, summary);
  TENSAN_BINARY_OPS(TENSAN_X)
#undef TENSAN_X
  list.records.back().sample = sample_power;
  add_where(list);
  add_clip(list);
}

}  // namespace internal

Tensor Operand::beside(const Operand& other, Overflow overflow) const {
  if (!number_) return tensor_;
  Scalar number = *number_;
  if (!other.tensor_.defined())
    internal::fail("expected a tensor beside the number {}", to_string(number));
  const DType dtype = other.tensor_.dtype();
  internal::check_representable(dtype, number, "the number");
  if (overflow == Overflow::kRefuse) internal::check_no_overflow(dtype, number, "the number");
  if (number.overflows(dtype) &&
      overflow == (number.real() > 0 ? Overflow::kRoundDown : Overflow::kRoundUp)) {
    number = std::copysign(internal::largest_finite(dtype), number.real());
  }
  const EngineScope scope(other.tensor_.engine());
  return Tensor::full(dtype, {}, number);
}

#define TENSAN_X(name, rule, left, right, summary)                                                 \
  Tensor name(const Operand& x1, const Operand& x2) {                                              \
    return internal::call_op(                                                                      \
        #name, {x1.beside(x2, Operand::Overflow::left), x2.beside(x1, Operand::Overflow::right)}); \
  }
TENSAN_BINARY_OPS(TENSAN_X)
#undef TENSAN_X

Tensor where(const Tensor& condition, const Operand& x, const Operand& y) {
  return internal::call_op("where", {condition, x.beside(y), y.beside(x)});
}

Tensor clip(const Tensor& a, const Operand& a_min, const Operand& a_max) {
  return internal::call_op("clip", {a, a_min.beside(a), a_max.beside(a)});
}

Tensor operator+=(const Tensor& a, const Operand& b) { return internal::update("add", a, b); }
Tensor operator-=(const Tensor& a, const Operand& b) { return internal::update("subtract", a, b); }
Tensor operator*=(const Tensor& a, const Operand& b) { return internal::update("multiply", a, b); }
Tensor operator/=(const Tensor& a, const Operand& b) { return internal::update("divide", a, b); }

}  // namespace tensan
