#include <numbers>

#include "tensan/ops/elementwise/elementwise.h"
#include "tensan/ops/elementwise/rule.h"
#include "tensan/ops/support/plain.h"

namespace tensan {
namespace internal {
namespace {

// clang-format off
struct Negative {
  static constexpr DTypeSet kDTypes = kNumberDTypes;
  template <class T> static T value(T x) { return std::is_integral_v<T> ? minus(T(0), x) : -x; }
  template <class T> static T slopes(T /*y*/, T /*x*/) { return -1; }
};

struct Sign {
  static constexpr DTypeSet kDTypes = kIntegerDTypes | kFloatDTypes;
  template <class T> static T value(T x) { return is_nan(x) ? x : T(x > 0) - T(x < 0); }
  template <class T> static T slopes(T /*y*/, T /*x*/) { return 0; }
};

struct Abs {
  static constexpr DTypeSet kDTypes = kAnyDType;
  template <class T> static auto value(T x) {
    if constexpr (std::is_integral_v<T>) return x < 0 ? Negative::value(x) : x;
    if constexpr (!std::is_integral_v<T>) return std::abs(x);
  }
  template <class T> static T slopes(T /*y*/, T x) { return Sign::value(x); }
};

struct Square {
  static constexpr DTypeSet kDTypes = kNumberDTypes;
  template <class T> static T value(T x) { return times(x, x); }
  template <class T> static T slopes(T /*y*/, T x) { return 2 * x; }
};

struct Reciprocal {
  static constexpr DTypeSet kDTypes = kInexactDTypes;
  template <class T> static T value(T x) { return T(1) / x; }
  template <class T> static T slopes(T y, T /*x*/) { return -y * y; }
};

struct Analytic {
  static constexpr DTypeSet kDTypes = kAnyDType;
  static constexpr Integers kIntegers = Integers::kBecomeFloats;
};

struct Sqrt : Analytic {
  template <class T> static constexpr auto kVector = &VectorKernels<T>::sqrt;
  template <class T> static T value(T x) { return std::sqrt(x); }
  template <class T> static T slopes(T y, T /*x*/) { return T(0.5) / y; }
};

struct Exp : Analytic {
  template <class T> static constexpr auto kVector = &VectorKernels<T>::exp;
  template <class T> static T value(T x) { return std::exp(x); }
  template <class T> static T slopes(T y, T /*x*/) { return y; }
};

struct Log : Analytic {
  template <class T> static constexpr auto kVector = &VectorKernels<T>::log;
  template <class T> static T value(T x) { return std::log(x); }
  template <class T> static T slopes(T /*y*/, T x) { return 1 / x; }
};

struct Sin : Analytic {
  template <class T> static T value(T x) { return std::sin(x); }
  template <class T> static T slopes(T /*y*/, T x) { return std::cos(x); }
};

struct Cos : Analytic {
  template <class T> static T value(T x) { return std::cos(x); }
  template <class T> static T slopes(T /*y*/, T x) { return -std::sin(x); }
};

struct Tanh : Analytic {
  template <class T> static constexpr auto kVector = &VectorKernels<T>::tanh;
  template <class T> static T value(T x) { return std::tanh(x); }
  template <class T> static T slopes(T y, T /*x*/) { return 1 - (y * y); }
};

struct Erf {
  static constexpr DTypeSet kDTypes = kFloatDTypes;
  template <class T> static T value(T x) { return std::erf(x); }
  template <class T> static T slopes(T /*y*/, T x) { return 2 * std::numbers::inv_sqrtpi_v<T> * std::exp(-x * x); }
};

struct Rounding {
  static constexpr DTypeSet kDTypes = kOrderedDTypes;
  static constexpr Integers kIntegers = Integers::kBecomeFloats;
  template <class T> static T slopes(T /*y*/, T /*x*/) { return 0; }
};

struct Floor : Rounding {
  template <class T> static T value(T x) { return std::floor(x); }
};

struct Ceil : Rounding {
  template <class T> static T value(T x) { return std::ceil(x); }
};

struct Sigmoid {
  static constexpr DTypeSet kDTypes = kFloatDTypes;
  template <class T> static constexpr auto kVector = &VectorKernels<T>::sigmoid;
  template <class T> static T value(T x) { return 1 / (1 + std::exp(-x)); }
  template <class T> static T slopes(T y, T /*x*/) { return y * (1 - y); }
};

struct Relu {
  static constexpr DTypeSet kDTypes = kIntegerDTypes | kFloatDTypes;
  template <class T> static T value(T x) { return x < 0 ? 0 : x; }
  template <class T> static T slopes(T /*y*/, T x) { return x <= 0 ? 0 : 1; }
};

struct Conj {
  static constexpr DTypeSet kDTypes = kNumberDTypes;
  template <class T> static T value(T x) {
    if constexpr (std::is_same_v<T, Complex>) x = std::conj(x);
    return x;
  }
  template <class T> static T slopes(T /*y*/, T /*x*/) { return 1; }
};
// clang-format on

// Both forms of GELU are x times a cumulative distribution function. That function is computed in
// double, without subtracting from 1, since its tail magnifies any rounding of its argument.
struct Gelu {
  static constexpr DTypeSet kDTypes = kFloatDTypes;
  static double weight(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

  template <class T>
  static T value(T x) {
    return static_cast<T>(x * weight(x));
  }
  template <class T>
  static T slopes(T /*y*/, T x) {
    constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    return static_cast<T>(weight(x) + (x * kPeak * std::exp(-0.5 * x * x)));
  }
};

struct TanhGelu {
  static constexpr DTypeSet kDTypes = kFloatDTypes;
  static constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double kCubic = 0.044715;
  static double weight(double x) { return Sigmoid::value(kScale * x * (1 + (kCubic * x * x))); }

  template <class T>
  static T value(T x) {
    return static_cast<T>(x * weight(x));
  }
  template <class T>
  static T slopes(T /*y*/, T x) {
    const double w = weight(x);
    const double density = w * (1 - w);
    return static_cast<T>(density == 0 ? w
                                       : w + (x * density * kScale * (1 + (3 * kCubic * x * x))));
  }
};

const Rule& gelu_rule(const Params& params) {
  return params.word("approximate") == "tanh" ? kRule<TanhGelu> : kRule<Gelu>;
}

void gelu_backward(const Backward& args) { gelu_rule(args.params).differentiate(args); }

void add_gelu(OpList& list) {
  OpRecord& record = add_rule<Gelu>(list, "gelu", "x times the normal distribution function of x");
  record.params = {ParamSpec::choice("approximate", "none tanh")};
  record.kernel = [](const KernelArgs& args) { gelu_rule(args.params).run(args); };
  record.reference = [](const KernelArgs& args) { gelu_rule(args.params).run_plainly(args); };
  record.gradient = gradient_from<gelu_backward>;
  record.sample = [](Sampler& sampler, DType dtype) {
    Sample sample = sample_elementwise(sampler, dtype, 1);
    sample.params.set("approximate", sampler.coin() ? "tanh" : "none");
    return sample;
  };
}

void cast_backward(const Backward& args) {
  args.grads[0].present ? convert_all(args.grads[0], args.targets[0]) : clear(args.targets[0]);
}

void add_cast(OpList& list) {
  list.add({.name = "cast",
            .summary = "Conversion to another dtype",
            .inputs = {{"x"}},
            .params = {ParamSpec::required("dtype", ParamType::kWord)},
            .dtypes = kAnyDType,
            .infer = [](InputSpecs inputs, const Params& params) -> Specs {
              return {{parse_dtype(params.word("dtype")), inputs[0].shape}};
            },
            .kernel = [](const KernelArgs& args) { convert_all(args.inputs[0], args.outputs[0]); },
            .gradient = gradient_from<cast_backward>,
            .reference =
                [](const KernelArgs& args) {
                  for (int64_t i = 0; i < count_of(args.inputs[0]); ++i) {
                    put(args.outputs[0], i, get(args.inputs[0], i));
                  }
                },
            .sample =
                [](Sampler& sampler, DType dtype) {
                  Sample sample = sample_elementwise(sampler, dtype, 1);
                  sample.params.set("dtype", to_string(sampler.dtype(kAnyDType)));
                  return sample;
                },
            .accuracy = Accuracy::kExact,
            .in_place = true});
}

}  // namespace

// X(name, rule, summary)
#define TENSAN_UNARY_OPS(X)                                        \
  X(negative, Negative, "-x")                                      \
  X(abs, Abs, "The absolute value, or a complex number's modulus") \
  X(sign, Sign, "-1, 0 or 1")                                      \
  X(square, Square, "x * x")                                       \
  X(sqrt, Sqrt, "The square root")                                 \
  X(reciprocal, Reciprocal, "1 / x")                               \
  X(exp, Exp, "The exponential")                                   \
  X(log, Log, "The natural logarithm")                             \
  X(sin, Sin, "The sine")                                          \
  X(cos, Cos, "The cosine")                                        \
  X(tanh, Tanh, "The hyperbolic tangent")                          \
  X(erf, Erf, "The error function")                                \
  X(floor, Floor, "The nearest integer that is not above x")       \
  X(ceil, Ceil, "The nearest integer that is not below x")         \
  X(sigmoid, Sigmoid, "1 / (1 + exp(-x))")                         \
  X(relu, Relu, "x, or 0 if that is negative")                     \
  X(conj, Conj, "The complex conjugate")

void add_unary_ops(OpList& list) {
#define TENSAN_X(name, rule, summary) add_rule<rule>(list, #name, summary);
  TENSAN_UNARY_OPS(TENSAN_X)
#undef TENSAN_X
  for (OpRecord& record : list.records) {
    if (record.name == "sign" || record.name == "floor" || record.name == "ceil")
      record.varies_with = [](size_t, size_t, const Params&) { return false; };
  }
  add_gelu(list);
  add_cast(list);
}

}  // namespace internal

#define TENSAN_X(name, rule, summary) \
  Tensor name(const Tensor& x) { return internal::call_op(#name, {x}); }
TENSAN_UNARY_OPS(TENSAN_X)
#undef TENSAN_X

Tensor gelu(const Tensor& x, GeluApproximation approximate) {
  return internal::call_op(
      "gelu", {x}, {{"approximate", approximate == GeluApproximation::kTanh ? "tanh" : "none"}});
}

Tensor cast(const Tensor& x, DType dtype) {
  return internal::call_op("cast", {x}, {{"dtype", to_string(dtype)}});
}

}  // namespace tensan
