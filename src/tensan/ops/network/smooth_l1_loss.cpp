#include "tensan/ops/network/family.h"
#include "tensan/ops/support/map.h"

namespace tensan {
namespace internal {
namespace {

template <class T>
T smooth_l1(T input, T target, T beta) {
  const T distance = std::abs(input - target);
  return distance < beta ? distance * distance / (2 * beta) : distance - (beta / 2);
}

template <class T>
T smooth_l1_slope(T input, T target, T beta, T grad, T divisor) {
  const T difference = input - target;
  const T slope = std::abs(difference) < beta || is_nan(difference)
                      ? difference / beta
                      : T(difference > 0) - T(difference < 0);
  return slope * grad / divisor;
}

Shape compared_shape(const TensorSpec& input, const TensorSpec& target) {
  return broadcast(input.shape, target.shape);
}

double loss_divisor(const Shape& shape, const Params& params) {
  return params.word("reduction") == "mean" ? static_cast<double>(shape.element_count()) : 1;
}

Specs infer_smooth_l1(InputSpecs inputs, const Params& params) {
  expect_between(params, "beta", 0, kInfinity<double>);
  const Shape shape = compared_shape(inputs[0], inputs[1]);
  return {{inputs[0].dtype, params.word("reduction") == "none" ? shape : Shape{}}};
}

void smooth_l1_kernel(const KernelArgs& args) {
  const Shape shape = compared_shape(args.inputs[0], args.inputs[1]);
  visit_working(args.inputs[0].dtype, [&]<class T> {
    const Constant beta(kDTypeOf<T>, args.params.real("beta"));
    const std::array<InputView, 3> operands = {args.inputs[0], args.inputs[1], beta};
    map_and_sum(kLoopOf<smooth_l1<T>>, operands, shape, args.outputs[0],
                loss_divisor(shape, args.params));
  });
}

void smooth_l1_backward(const Backward& args) {
  const Shape shape = compared_shape(args.inputs[0], args.inputs[1]);
  visit_working(args.inputs[0].dtype, [&]<class T> {
    const Constant beta(kDTypeOf<T>, args.params.real("beta"));
    const Constant divisor(kDTypeOf<T>, loss_divisor(shape, args.params));
    for (const size_t i : {0U, 1U}) {
      const std::array<InputView, 5> operands = {args.inputs[i], args.inputs[1 - i], beta,
                                                 args.grads[0], divisor};
      if (args.targets[i].present)
        map_and_sum(kLoopOf<smooth_l1_slope<T>>, operands, shape, args.targets[i]);
    }
  });
}

void smooth_l1_reference(const KernelArgs& args) {
  const Shape shape = compared_shape(args.inputs[0], args.inputs[1]);
  const bool reduces = args.params.word("reduction") != "none";
  const double beta = args.params.real("beta");
  const auto element = [&](const InputView& view, int64_t i) {
    return get(view, broadcast_index(i, shape, view.shape)).real();
  };
  double total = 0;
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    const double loss = smooth_l1(element(args.inputs[0], i), element(args.inputs[1], i), beta);
    total += loss;
    if (!reduces) put(args.outputs[0], i, loss);
  }
  if (reduces) put(args.outputs[0], 0, total / loss_divisor(shape, args.params));
}

Sample sample_smooth_l1(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape();
  return {
      {sampler.tensor(dtype, shape, Specials::kNonFinite),
       sampler.tensor(dtype, sampler.broadcastable(shape))},
      {sample_reduction_param(sampler), {"beta", static_cast<double>(sampler.between(0, 2)) / 2}}};
}

}  // namespace

void add_smooth_l1_loss(OpList& list) {
  list.add({.name = "smooth_l1_loss",
            .summary = "The distance, made quadratic below beta",
            .inputs = {{"input"}, {"target"}},
            .params = {reduction_param(), {"beta", 1.0}},
            .dtypes = kFloatDTypes,
            .infer = infer_smooth_l1,
            .kernel = smooth_l1_kernel,
            .gradient = gradient_from<smooth_l1_backward>,
            .reference = smooth_l1_reference,
            .sample = sample_smooth_l1});
}

}  // namespace internal

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, Reduction reduction, double beta) {
  return internal::call_op("smooth_l1_loss", {input, target},
                           {internal::reduction_param(reduction), {"beta", beta}});
}

}  // namespace tensan
