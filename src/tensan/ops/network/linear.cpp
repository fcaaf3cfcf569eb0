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

template <class View>
View as_matrix(View view) {
  view.shape = {view.shape.drop_last(1).element_count(), view.shape[-1]};
  return view;
}

void linear_kernel(const KernelArgs& args) {
  const DType dtype = product_dtype(args.inputs[0].dtype);
  const StagedInput x(as_matrix(args.inputs[0]), dtype);
  const StagedInput weight(args.inputs[1], dtype);
  const StagedInput bias(args.inputs[2], dtype);
  const StagedOutput y(as_matrix(args.outputs[0]), dtype);
  if (bias.present)
    Walk::gathering(y.shape, {0, 1}).copy_in_parallel(bias.data, y.data, element_bytes(dtype));
  const int64_t depth = x.shape[1];
  Product product = {
      dtype, y.shape[0], y.shape[1], depth, {x.data, depth}, {weight.data, depth, true}, y.data};
  product.adds = bias.present;
  product.run_in_parallel();
}

void linear_backward(const Backward& args) {
  const InputView grad = as_matrix(args.grads[0]);
  if (args.targets[0].present)
    multiply_stacks(grad, false, args.inputs[1], false, as_matrix(args.targets[0]));
  if (args.targets[1].present)
    multiply_stacks(grad, true, as_matrix(args.inputs[0]), false, args.targets[1]);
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
