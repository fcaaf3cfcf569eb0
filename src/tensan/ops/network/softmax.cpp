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
  const AxisSet axes = softmax_rows(args.inputs[0].shape, args.params).axes;
  visit_working(args.inputs[0].dtype, [&]<class T> {
    const VectorKernels<T>& simd = vector_kernels<T>();
    for_each_band<T>({.axes = axes, .x = &args.inputs[0], .out = &args.outputs[0]},
                     [&](Band<T>& band) {
                       if constexpr (kLog) {
                         const PerRow<Exponentials> sums = summarise<Exponentials>(band);
                         band.write([&](const Piece<T>& p) {
                           const Exponentials& row = sums[p.row];
                           simd.rescale(p.x, static_cast<T>(row.largest), 1,
                                        static_cast<T>(-row.log_total()), p.out, p.length);
                         });
                       } else {
                         write_softmax(band, [](int64_t) { return 1.0; }, [](const Piece<T>&) {});
                       }
                     });
  });
}

template <bool kLog>
void softmax_backward(const Backward& args) {
  const RowOperands operands = {softmax_rows(args.inputs[0].shape, args.params).axes,
                                &args.outputs[0], &args.grads[0], &args.targets[0]};
  visit_working(args.inputs[0].dtype, [&]<class T> {
    const VectorKernels<T>& simd = vector_kernels<T>();
    for_each_band<T>(operands, [&](Band<T>& band) {
      PerRow<double> totals(band);
      band.read([&](const Piece<T>& p) {
        for (int64_t i = 0; !kLog && i < p.length; ++i) p.out[i] = p.other[i] * p.x[i];
        totals[p.row] += simd.sum(kLog ? p.other : p.out, p.length);
      });
      band.write([&](const Piece<T>& p) {
        const auto total = static_cast<T>(totals[p.row]);
        if constexpr (kLog) {
          simd.shifted_exp(p.x, 0, p.out, p.length);
          for (int64_t i = 0; i < p.length; ++i) p.out[i] = p.other[i] - (p.out[i] * total);
        } else {
          for (int64_t i = 0; i < p.length; ++i) p.out[i] = p.x[i] * (p.other[i] - total);
        }
      });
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
