// softmax and log_softmax.

#include "tensan/ops/network/family.h"
#include "tensan/ops/support/statistics.h"

namespace tensan {
namespace internal {
namespace {

Rows softmax_rows(const Shape& shape, const Params& params) {
  return {shape, only_axis(axis_position(shape, params.integer("axis")))};
}

Specs infer_softmax(InputSpecs inputs, const Params& params) {
  softmax_rows(inputs[0].shape, params);
  return {inputs[0]};
}

template <bool kLog>
void softmax_kernel(const KernelArgs& args) {
  const Rows rows = softmax_rows(args.inputs[0].shape, args.params);
  visit_working(args.inputs[0].dtype, [&]<class T> {
    const Source<T> x(args.inputs[0], rows.axes);
    const Sink<T> y(args.outputs[0], rows.axes);
    const VectorKernels<T>& simd = vector_kernels<T>();
    parallel_each(rows.count, rows.length, [&](int64_t row) {
      const T* in = x.at(row * rows.length);
      T* out = y.at(row * rows.length);
      const T largest = simd.max(in, rows.length);
      if constexpr (kLog) {
        const auto offset = static_cast<T>(-std::log(sum_of_exps(simd, in, rows.length, largest)));
        simd.rescale(in, largest, 1, offset, out, rows.length);
      } else {
        simd.shifted_exp(in, largest, out, rows.length);
        simd.rescale(out, 0, static_cast<T>(1 / simd.sum(out, rows.length)), 0, out, rows.length);
      }
    });
  });
}

template <bool kLog>
void softmax_backward(const Backward& args) {
  const Rows rows = softmax_rows(args.inputs[0].shape, args.params);
  visit_working(args.inputs[0].dtype, [&]<class T> {
    const Source<T> y(args.outputs[0], rows.axes);
    const Source<T> grad(args.grads[0], rows.axes);
    const Sink<T> target(args.targets[0], rows.axes);
    const VectorKernels<T>& simd = vector_kernels<T>();
    parallel_each(rows.count, rows.length, [&](int64_t row) {
      const T* result = y.at(row * rows.length);
      const T* in = grad.at(row * rows.length);
      T* out = target.at(row * rows.length);
      if constexpr (kLog) {
        const auto total = static_cast<T>(simd.sum(in, rows.length));
        simd.shifted_exp(result, 0, out, rows.length);
        for (int64_t i = 0; i < rows.length; ++i) out[i] = in[i] - (out[i] * total);
      } else {
        for (int64_t i = 0; i < rows.length; ++i) out[i] = in[i] * result[i];
        const auto total = static_cast<T>(simd.sum(out, rows.length));
        for (int64_t i = 0; i < rows.length; ++i) out[i] -= result[i] * total;
      }
    });
  });
}

template <bool kLog>
void softmax_reference(const KernelArgs& args) {
  const Source<double> x(args.inputs[0]);
  const Sink<double> y(args.outputs[0]);
  for (const auto& line : groups_along(x.shape, softmax_rows(x.shape, args.params).axes)) {
    double largest = -kInfinity<double>;
    for (const int64_t i : line) largest = std::max(largest, x[i]);
    double total = 0;
    for (const int64_t i : line) total += std::exp(x[i] - largest);
    for (const int64_t i : line)
      y[i] = kLog ? x[i] - largest - std::log(total) : std::exp(x[i] - largest) / total;
  }
}

Sample sample_softmax(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape();
  const Tensor input = sampler.one_in(4) ? sampler.tensor(dtype, shape, 900, 910)
                                         : sampler.tensor(dtype, shape, Specials::kNonFinite);
  return {{input}, {{"axis", sampler.axis(shape)}}};
}

template <bool kLog>
void add_softmax(OpList& list, const char* name, const char* summary) {
  list.add({.name = name,
            .summary = summary,
            .inputs = {{"input"}},
            .params = {{"axis", -1}},
            .dtypes = kFloatDTypes,
            .infer = infer_softmax,
            .kernel = softmax_kernel<kLog>,
            .gradient = gradient_from<softmax_backward<kLog>>,
            .reference = softmax_reference<kLog>,
            .sample = sample_softmax,
            .accuracy = kLog ? Accuracy::kAccumulated : Accuracy::kElementwise,
            .in_place = true});
}

}  // namespace

void add_softmax_ops(OpList& list) {
  add_softmax<false>(list, "softmax", "exp(input), scaled to sum to 1 along an axis");
  add_softmax<true>(list, "log_softmax", "The logarithm of softmax, without its underflow");
}

}  // namespace internal

Tensor softmax(const Tensor& input, Integer axis) {
  return internal::call_op("softmax", {input}, {{"axis", axis}});
}
Tensor log_softmax(const Tensor& input, Integer axis) {
  return internal::call_op("log_softmax", {input}, {{"axis", axis}});
}

}  // namespace tensan
