#include "tensan/ops/network/family.h"
#include "tensan/ops/support/product.h"
#include "tensan/ops/support/sum.h"

namespace tensan {
namespace internal {
namespace {

Specs infer_linear(InputSpecs inputs, const Params& /*params*/) {
  expect_rank(inputs[0], "input", 1);
  expect_rank(inputs[1], "weight", 2, 2);
  const Shape& shape = inputs[0].shape;
  const int64_t features = inputs[1].shape[0];
  expect_shape(inputs[1], "weight", {features, shape[-1]});
  expect_shape(inputs[2], "bias", {features});
  check_product_size(shape.drop_last(1).element_count(), features, shape[-1]);
  return {{inputs[0].dtype, shape.with(-1, features)}};
}

Shape as_matrix(const Shape& shape) { return {shape.drop_last(1).element_count(), shape[-1]}; }
Matrices as_matrix(const InputView& view, bool transposed) {
  return {view, as_matrix(view.shape), transposed};
}
OutputView as_matrix(const OutputView& view) {
  return {{view.dtype, as_matrix(view.shape)}, view.data};
}

void linear_kernel(const KernelArgs& args) {
  multiply_stacks(as_matrix(args.inputs[0], false), as_matrix(args.inputs[1], true),
                  as_matrix(args.outputs[0]), args.inputs[2].present ? &args.inputs[2] : nullptr);
}

void linear_backward(const Backward& args) {
  const InputView& grad = args.grads[0];
  if (args.targets[0].present) {
    multiply_stacks(as_matrix(grad, false), as_matrix(args.inputs[1], false),
                    as_matrix(args.targets[0]));
  }
  if (args.targets[1].present)
    multiply_stacks(as_matrix(grad, true), as_matrix(args.inputs[0], false), args.targets[1]);
  if (args.targets[2].present) sum_to_shape(grad, args.targets[2]);
}

void linear_reference(const KernelArgs& args) {
  const Source<double> x(args.inputs[0]);
  const Source<double> weight(args.inputs[1]);
  const Source<double> bias(args.inputs[2]);
  const Sink<double> y(args.outputs[0]);
  const int64_t features = weight.shape[0];
  const int64_t depth = weight.shape[1];
  for (int64_t i = 0; i < count_of(y); ++i) {
    y[i] = bias.present ? bias[i % features] : 0;
    for (int64_t k = 0; k < depth; ++k)
      y[i] += x[(i / features * depth) + k] * weight[(i % features * depth) + k];
  }
}

Sample sample_linear(Sampler& sampler, DType dtype) {
  const Shape shape =
      sampler.size() > 0 ? Shape{(sampler.size() / 67) + 1, 67} : sampler.shape(1, 3);
  const int64_t features = sampler.size() > 0 ? 17 : sampler.extent(20);
  return {{sampler.tensor(dtype, shape), sampler.tensor(dtype, {features, shape[-1]}),
           maybe_tensor(sampler, dtype, {features})}};
}

}  // namespace

void add_linear(OpList& list) {
  list.add({.name = "linear",
            .summary = "input * transpose(weight) + bias",
            .inputs = {{"input"}, {"weight"}, optional_input("bias")},
            .dtypes = kFloatDTypes,
            .infer = infer_linear,
            .kernel = linear_kernel,
            .gradient = gradient_from<linear_backward>,
            .reference = linear_reference,
            .sample = sample_linear});
}

void add_network_ops(OpList& list) {
  add_linear(list);
  add_conv2d(list);
  add_pooling_ops(list);
  add_softmax_ops(list);
  add_batch_norm(list);
  add_layer_norm(list);
  add_cross_entropy(list);
  add_smooth_l1_loss(list);
}

}  // namespace internal

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  return internal::call_op("linear", {input, weight, bias});
}

}  // namespace tensan
