#include "tensan/ops/network/family.h"
#include "tensan/ops/support/statistics.h"
#include "tensan/ops/support/sum.h"

namespace tensan {
namespace internal {
namespace {

// By default that of the weight or the bias, or else the last axis.
template <class Spec>
Shape normalized_shape(std::span<const Spec> inputs, const Params& params) {
  if (!params.is_none("normalized_shape")) return Shape(params.integers("normalized_shape"));
  if (inputs[1].present || inputs[2].present) return inputs[inputs[1].present ? 1 : 2].shape;
  return {inputs[0].shape[-1]};
}

Specs infer_layer_norm(InputSpecs inputs, const Params& params) {
  expect_rank(inputs[0], "input", 1);
  expect_between(params, "eps", 0, kInfinity<double>);
  const Shape& shape = inputs[0].shape;
  const Shape tail = normalized_shape(inputs, params);
  if (tail.rank() == 0 || tail.rank() > shape.rank() ||
      shape.drop_first(shape.rank() - tail.rank()) != tail) {
    fail("expected normalized_shape to be the last extents of {}, got {}", to_string(shape),
         to_string(tail));
  }
  expect_shape(inputs[1], "weight", tail);
  expect_shape(inputs[2], "bias", tail);
  return {inputs[0]};
}

// Writes (x - mean) * scale, and returns the scale.
template <class T>
double standardize(const VectorKernels<T>& simd, const T* x, int64_t length, double eps, T* out) {
  const double mean = simd.sum(x, length) / static_cast<double>(length);
  const double scale =
      1 / std::sqrt((squared_deviations(x, length, mean) / static_cast<double>(length)) + eps);
  const auto shift = static_cast<T>(mean);
  simd.rescale(x, shift, static_cast<T>(scale), static_cast<T>((shift - mean) * scale), out,
               length);
  return scale;
}

void layer_norm_kernel(const KernelArgs& args) {
  const int64_t length = normalized_shape(args.inputs, args.params).element_count();
  const double eps = args.params.real("eps");
  visit_working(args.inputs[0].dtype, [&]<class T> {
    const Source<T> x(args.inputs[0]);
    const Source<T> weight(args.inputs[1]);
    const Source<T> bias(args.inputs[2]);
    const Sink<T> y(args.outputs[0]);
    const VectorKernels<T>& simd = vector_kernels<T>();
    parallel_each(count_of(x) / length, length, [&](int64_t row) {
      T* out = y.at(row * length);
      standardize(simd, x.at(row * length), length, eps, out);
      if (weight.present)
        simd.multiply(std::array<const void*, 2>{out, weight.data}.data(), out, length);
      if (bias.present) simd.add(std::array<const void*, 2>{out, bias.data}.data(), out, length);
    });
  });
}

template <class T>
void differentiate_layer(const Backward& args) {
  const int64_t length = normalized_shape(args.inputs, args.params).element_count();
  const double eps = args.params.real("eps");
  const Source<T> x(args.inputs[0]);
  const Source<T> weight(args.inputs[1]);
  const Source<T> grad(args.grads[0]);
  const Sink<T> target(args.targets[0]);
  const Temporary terms("weight terms", kDTypeOf<T>, x.shape);
  const VectorKernels<T>& simd = vector_kernels<T>();
  parallel_each(count_of(x) / length, length, [&](int64_t row) {
    const T* in = grad.at(row * length);
    T* standard = reinterpret_cast<T*>(address(terms, row * length));
    const double scale = standardize(simd, x.at(row * length), length, eps, standard);
    const auto weighted = [&](int64_t i) { return weight.present ? in[i] * weight[i] : in[i]; };
    double total = 0;
    double moment = 0;
    for (int64_t i = 0; i < length; ++i) {
      total += weighted(i);
      moment += weighted(i) * standard[i];
    }
    for (int64_t i = 0; i < length; ++i) {
      const double centred =
          weighted(i) - ((total + (moment * standard[i])) / static_cast<double>(length));
      if (target.present) target[(row * length) + i] = static_cast<T>(scale * centred);
      standard[i] *= in[i];
    }
  });
  if (args.targets[1].present) sum_to_shape(as_input(terms), args.targets[1]);
  if (args.targets[2].present) sum_to_shape(grad, args.targets[2]);
}

void layer_norm_backward(const Backward& args) {
  visit_working(args.inputs[0].dtype, [&]<class T> { differentiate_layer<T>(args); });
}

void layer_norm_reference(const KernelArgs& args) {
  const int64_t length = normalized_shape(args.inputs, args.params).element_count();
  const Source<double> x(args.inputs[0]);
  const Source<double> weight(args.inputs[1]);
  const Source<double> bias(args.inputs[2]);
  const Sink<double> y(args.outputs[0]);
  for (int64_t start = 0; start < count_of(x); start += length) {
    double mean = 0;
    double variance = args.params.real("eps");
    for (int64_t i = 0; i < length; ++i) mean += x[start + i] / static_cast<double>(length);
    for (int64_t i = 0; i < length; ++i)
      variance += std::pow(x[start + i] - mean, 2) / static_cast<double>(length);
    for (int64_t i = 0; i < length; ++i) {
      y[start + i] =
          ((x[start + i] - mean) / std::sqrt(variance) * (weight.present ? weight[i] : 1)) +
          (bias.present ? bias[i] : 0);
    }
  }
}

Sample sample_layer_norm(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape(1);
  const Shape tail =
      shape.drop_first(shape.rank() - static_cast<int>(sampler.between(1, shape.rank())));
  return {{sampler.tensor(dtype, shape), maybe_tensor(sampler, dtype, tail),
           maybe_tensor(sampler, dtype, tail)},
          {{"normalized_shape", std::vector<int64_t>(tail.extents().begin(), tail.extents().end())},
           {"eps", 0.01}}};
}

}  // namespace

void add_layer_norm(OpList& list) {
  list.add(
      {.name = "layer_norm",
       .summary = "Normalised over the last axes: by default the weight's, or one",
       .inputs = {{"input"}, optional_input("weight"), optional_input("bias")},
       .params = {ParamSpec::optional("normalized_shape", ParamType::kIntegers), {"eps", 1e-5}},
       .dtypes = kFloatDTypes,
       .infer = infer_layer_norm,
       .kernel = layer_norm_kernel,
       .gradient = gradient_from<layer_norm_backward>,
       .reference = layer_norm_reference,
       .sample = sample_layer_norm});
}

}  // namespace internal

Tensor layer_norm(const Tensor& input, const IntList& normalized_shape, const Tensor& weight,
                  const Tensor& bias, double eps) {
  return internal::call_op("layer_norm", {input, weight, bias},
                           {{"normalized_shape", normalized_shape.list}, {"eps", eps}});
}

}  // namespace tensan
