// Makes an elementwise operator's record from a struct that states its arithmetic:
//
//   kDTypes                      the dtypes that it takes
//   value<T>(x...)               one result, for each working type
//   slopes<T>(result, x...)      optional: the derivative, or an array of one for each input
//   kVector<T>                   optional: the member of VectorKernels<T> that replaces `value`
//   kIntegers                    optional: what becomes of integers
#pragma once

#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/map.h"

namespace tensan::internal {

enum class Integers : uint8_t {
  kStay,
  kBecomeFloats,  // The narrowest float dtype that holds them, as in NumPy.
  kBecomeDoubles,
};

struct Rule {
  static constexpr size_t kMostInputs = 3;

  // By working type: int64, float, double, complex.
  std::array<TypedLoop, 4> loops = {};

  // For float and double.
  std::array<ElementLoop (*)(), 2> vector_loops = {};

  // Indexed by input, and then float or double. Each loop takes the output's gradient, the result
  // and the inputs.
  std::array<std::array<TypedLoop, 2>, kMostInputs> gradients = {};

  Integers integers = Integers::kStay;

  // The last input gives the dtype.
  Specs infer(InputSpecs inputs) const;
  void run(const KernelArgs& args) const;
  void run_plainly(const KernelArgs& args) const;
  void differentiate(const Backward& args) const;
};

// The chain rule. A slope of zero gives zero, even if `grad` is infinite or NaN.
template <class Op, size_t kInput, class T, class... Inputs>
T chain(T grad, T result, Inputs... inputs) {
  T slope = 0;
  if constexpr (sizeof...(Inputs) == 1) {
    slope = Op::slopes(result, inputs...);
  } else {
    slope = std::get<kInput>(Op::slopes(result, inputs...));
  }
  return slope == 0 ? 0 : grad * slope;
}

template <class T, size_t>
using Repeated = T;

template <class Op, size_t... kInput>
constexpr Rule make_rule(std::index_sequence<kInput...> /*inputs*/) {
  Rule rule;
  if constexpr (requires { Op::kIntegers; }) rule.integers = Op::kIntegers;
  if constexpr (Op::kDTypes.contains(DType::kInt64) && !requires { Op::kIntegers; }) {
    rule.loops[0] = kLoopOf<&Op::template value<int64_t>>;
  }
  rule.loops[1] = kLoopOf<&Op::template value<float>>;
  rule.loops[2] = kLoopOf<&Op::template value<double>>;
  if constexpr (Op::kDTypes.contains(DType::kComplex128)) {
    rule.loops[3] = kLoopOf<&Op::template value<Complex>>;
  }
  if constexpr (requires { Op::template kVector<float>; }) {
    rule.vector_loops = {[] { return vector_kernels<float>().*Op::template kVector<float>; },
                         [] { return vector_kernels<double>().*Op::template kVector<double>; }};
  }
  if constexpr (requires { &Op::template slopes<float>; }) {
    const auto add_gradient = [&]<size_t kWhich> {
      rule.gradients[kWhich] = {kLoopOf<&chain<Op, kWhich, float, Repeated<float, kInput>...>>,
                                kLoopOf<&chain<Op, kWhich, double, Repeated<double, kInput>...>>};
    };
    (add_gradient.template operator()<kInput>(), ...);
  }
  return rule;
}

template <class Op>
inline constexpr Rule kRule = make_rule<Op>(argument_indices(&Op::template value<float>));

// Samples inputs that broadcast together.
Sample sample_elementwise(Sampler& sampler, DType dtype, size_t input_count);

// The functions of a record that depend on its rule. add_elementwise() fills in the other fields.
struct RuleFunctions {
  decltype(OpRecord::infer) infer;
  decltype(OpRecord::kernel) kernel;
  decltype(OpRecord::reference) reference;
  decltype(OpRecord::gradient) gradient;
};
OpRecord& add_elementwise(OpList& list, const char* name, const char* summary, DTypeSet dtypes,
                          size_t input_count, const RuleFunctions& functions);

template <const Rule& kThe>
void differentiate_by(const Backward& args) {
  kThe.differentiate(args);
}

template <class Op>
concept HasSlopes = requires { &Op::template slopes<float>; };

// Adds the operator, and returns its record so that the caller can adjust it.
template <class Op>
OpRecord& add_rule(OpList& list, const char* name, const char* summary) {
  constexpr RuleFunctions kFunctions = {
      [](InputSpecs inputs, const Params&) { return kRule<Op>.infer(inputs); },
      [](const KernelArgs& args) { kRule<Op>.run(args); },
      [](const KernelArgs& args) { kRule<Op>.run_plainly(args); },
      HasSlopes<Op> ? gradient_from<differentiate_by<kRule<Op>>> : nullptr};
  return add_elementwise(list, name, summary, Op::kDTypes,
                         argument_indices(&Op::template value<float>).size(), kFunctions);
}

}  // namespace tensan::internal
