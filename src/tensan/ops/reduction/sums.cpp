// sum, mean, prod and cumsum.

#include "tensan/ops/reduction/family.h"
#include "tensan/ops/reduction/reduction.h"
#include "tensan/ops/support/map.h"
#include "tensan/ops/support/sum.h"

namespace tensan {
namespace internal {
namespace {

template <class T>
using Widest = std::conditional_t<std::is_same_v<T, float>, double, T>;

DType total_dtype(DType dtype) { return kInexactDTypes.contains(dtype) ? dtype : DType::kInt64; }

Specs infer_total(InputSpecs inputs, const Params& params) {
  return reduction_result(inputs[0], params, total_dtype(inputs[0].dtype));
}

Specs infer_mean(InputSpecs inputs, const Params& params) {
  const DType dtype = inputs[0].dtype;
  return reduction_result(inputs[0], params,
                          kInexactDTypes.contains(dtype) ? dtype : DType::kFloat64);
}

template <bool kMean>
void sum_kernel(const KernelArgs& args) {
  const Rows rows = rows_of(args.inputs[0], args.params);
  sum_over(args.inputs[0], rows.axes, args.outputs[0],
           kMean ? static_cast<double>(rows.length) : 1);
}

template <bool kMean>
void sum_backward(const Backward& args) {
  const OutputView& target = args.targets[0];
  const InputView grad = with_axes_kept(args.grads[0], args);
  if constexpr (kMean) {
    const DType working = working_dtype(target.dtype);
    const Constant length(working, static_cast<double>(rows_of(target, args.params).length));
    const ElementLoop divide = working == DType::kFloat32 ? vector_kernels<float>().divide
                                                          : vector_kernels<double>().divide;
    map_elements({divide, working, working}, std::array<InputView, 2>{grad, length}, target);
  } else {
    Walk::gathering(target.shape, broadcast_strides(grad.shape, target.shape))
        .copy_in_parallel(grad.data, target.data, element_bytes(target.dtype));
  }
}

Number plain_sum(const std::vector<Number>& terms, const Params& /*params*/) {
  Number total = int64_t{0};
  for (const Number& term : terms) total = total + term;
  return total;
}

Number plain_mean(const std::vector<Number>& terms, const Params& /*params*/) {
  Complex total = 0;
  for (const Number& term : terms) total += term.complex();
  return total / static_cast<double>(terms.size());
}

Number plain_product(const std::vector<Number>& terms, const Params& /*params*/) {
  Number total = terms.empty() ? int64_t{1} : terms[0];
  for (size_t i = 1; i < terms.size(); ++i) total = total * terms[i];
  return total;
}

Sample sample_sum(Sampler& sampler, DType dtype) {
  return sample_reduction(sampler, sampler.tensor(dtype, sampler.shape(), Specials::kNonFinite));
}

void prod_kernel(const KernelArgs& args) {
  const Rows rows = rows_of(args.inputs[0], args.params);
  visit_working<kWorkingDTypes>(args.inputs[0].dtype, [&]<class T> {
    const Source<T> x(args.inputs[0], rows.axes);
    const Sink<Widest<T>> y(args.outputs[0]);
    parallel_each(rows.count, rows.length, [&](int64_t row) {
      const T* terms = x.at(row * rows.length);
      Widest<T> total = rows.length > 0 ? terms[0] : T(1);
      for (int64_t i = 1; i < rows.length; ++i) total = times<Widest<T>>(total, terms[i]);
      y[row] = total;
    });
  });
}

// The product of the others, which dividing by the element would not give at a zero.
void prod_backward(const Backward& args) {
  const Rows rows = rows_of(args.inputs[0], args.params);
  const Source<double> x(args.inputs[0], rows.axes);
  const Source<double> grad(args.grads[0]);
  const Sink<double> target(args.targets[0], rows.axes);
  parallel_each(rows.count, rows.length, [&](int64_t row) {
    const int64_t first = row * rows.length;
    double others = grad[row];
    for (int64_t i = first; i < first + rows.length; ++i)
      target[i] = std::exchange(others, others * x[i]);
    others = 1;
    for (int64_t i = first + rows.length - 1; i >= first; --i)
      target[i] *= std::exchange(others, others * x[i]);
  });
}

Sample sample_prod(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape();
  if (kFloatDTypes.contains(dtype) && sampler.coin()) {
    return sample_reduction(sampler, sampler.tensor(dtype, shape, 0.99, 1.01));
  }
  return sample_reduction(sampler, sampler.tensor(dtype, shape, Specials::kNonFinite));
}

Specs infer_cumsum(InputSpecs inputs, const Params& params) {
  Shape shape = inputs[0].shape;
  axis_or_flatten(shape, params);
  return {{total_dtype(inputs[0].dtype), shape}};
}

template <class T>
void scan(InputView input, OutputView output, const Params& params, bool backwards) {
  const int axis = axis_or_flatten(input.shape, params);
  output.shape = input.shape;
  const Rows rows(input.shape, only_axis(axis));
  const Source<T> x(input, rows.axes);
  const Sink<T> y(output, rows.axes);
  parallel_each(rows.count, rows.length, [&](int64_t row) {
    Widest<T> total = 0;
    for (int64_t step = 0; step < rows.length; ++step) {
      const int64_t i = (row * rows.length) + (backwards ? rows.length - 1 - step : step);
      total = step == 0 ? x[i] : plus<Widest<T>>(total, x[i]);
      y[i] = static_cast<T>(total);
    }
  });
}

void cumsum_kernel(const KernelArgs& args) {
  visit_working<kWorkingDTypes>(args.inputs[0].dtype, [&]<class T> {
    scan<T>(args.inputs[0], args.outputs[0], args.params, /*backwards=*/false);
  });
}

void cumsum_backward(const Backward& args) {
  visit_working(args.inputs[0].dtype, [&]<class T> {
    scan<T>(args.grads[0], args.targets[0], args.params, /*backwards=*/true);
  });
}

void cumsum_reference(const KernelArgs& args) {
  Shape shape = args.inputs[0].shape;
  const int axis = axis_or_flatten(shape, args.params);
  for (const auto& group : groups_along(shape, only_axis(axis))) {
    Number total = int64_t{0};
    for (const int64_t i : group) put(args.outputs[0], i, total = total + get(args.inputs[0], i));
  }
}

Sample sample_cumsum(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape();
  return {{sampler.tensor(dtype, shape, Specials::kNonFinite)},
          {{"axis", sampler.one_in(4) ? ParamValue() : ParamValue(sampler.axis(shape))}}};
}

}  // namespace

void add_sums(OpList& list) {
  add_reduction(list, {.name = "sum",
                       .summary = "The sum",
                       .dtypes = kAnyDType,
                       .infer = infer_total,
                       .kernel = sum_kernel<false>,
                       .gradient = gradient_from<sum_backward<false>>,
                       .reference = [](const KernelArgs& args) { reduce_plainly(args, plain_sum); },
                       .sample = sample_sum});
  add_reduction(list,
                {.name = "mean",
                 .summary = "The mean",
                 .dtypes = kAnyDType,
                 .infer = infer_mean,
                 .kernel = sum_kernel<true>,
                 .gradient = gradient_from<sum_backward<true>>,
                 .reference = [](const KernelArgs& args) { reduce_plainly(args, plain_mean); },
                 .sample = sample_sum});
  add_reduction(list,
                {.name = "prod",
                 .summary = "The product",
                 .dtypes = kAnyDType,
                 .infer = infer_total,
                 .kernel = prod_kernel,
                 .gradient = gradient_from<prod_backward>,
                 .reference = [](const KernelArgs& args) { reduce_plainly(args, plain_product); },
                 .sample = sample_prod,
                 .accuracy = Accuracy::kElementwise});
  list.add({.name = "cumsum",
            .summary = "Running sums along an axis, or of the flattened tensor",
            .inputs = {{"a"}},
            .params = {ParamSpec::optional("axis", ParamType::kInteger)},
            .dtypes = kAnyDType,
            .infer = infer_cumsum,
            .kernel = cumsum_kernel,
            .gradient = gradient_from<cumsum_backward>,
            .reference = cumsum_reference,
            .sample = sample_cumsum});
}

}  // namespace internal

Tensor sum(const Tensor& a, const IntList& axis, bool keepdims) {
  return internal::call_reduction("sum", a, axis, keepdims);
}
Tensor mean(const Tensor& a, const IntList& axis, bool keepdims) {
  return internal::call_reduction("mean", a, axis, keepdims);
}
Tensor prod(const Tensor& a, const IntList& axis, bool keepdims) {
  return internal::call_reduction("prod", a, axis, keepdims);
}
Tensor cumsum(const Tensor& a, std::optional<Integer> axis) {
  return internal::call_op("cumsum", {a}, {{"axis", axis}});
}

}  // namespace tensan
