// var and logsumexp.

#include "tensan/ops/reduction/family.h"
#include "tensan/ops/reduction/reduction.h"
#include "tensan/ops/support/statistics.h"

namespace tensan {
namespace internal {
namespace {

Specs infer_var(InputSpecs inputs, const Params& params) {
  expect_between(params, "ddof", -kInfinity<double>, kInfinity<double>);
  const DType dtype = real_dtype(inputs[0].dtype);
  return reduction_result(inputs[0], params,
                          kFloatDTypes.contains(dtype) ? dtype : DType::kFloat64);
}

double degrees_of_freedom(int64_t count, const Params& params) {
  return std::max(static_cast<double>(count) - params.real("ddof"), 0.0);
}

template <class T>
void variances(const InputView& input, const Rows& rows, double divisor, double* out) {
  const Source<T> x(input, rows.axes);
  const VectorKernels<T>& simd = vector_kernels<T>();
  parallel_each(rows.count, rows.length, [&](int64_t row) {
    const T* terms = x.at(row * rows.length);
    const double mean = simd.sum(terms, rows.length) / static_cast<double>(rows.length);
    out[row] = squared_deviations(terms, rows.length, mean) / divisor;
  });
}

void var_kernel(const KernelArgs& args) {
  InputView input = args.inputs[0];
  Rows rows = rows_of(input, args.params);
  const double divisor = degrees_of_freedom(rows.length, args.params);
  const Sink<double> y(args.outputs[0]);
  if (!kComplexDTypes.contains(input.dtype)) {
    const bool is_narrow = working_dtype(input.dtype) == DType::kFloat32;
    return (is_narrow ? variances<float> : variances<double>)(input, rows, divisor, y.at(0));
  }
  // The variances of the two parts add up.
  const StagedInput moved(input, input.dtype, rows.axes);
  const Shape parts = {rows.count, rows.length, 2};
  const Scratch<double> both("variances", 2 * rows.count);
  variances<double>({{real_dtype(input.dtype), parts}, moved.data}, Rows(parts, only_axis(1)),
                    divisor, both.data());
  for (int64_t row = 0; row < rows.count; ++row) y[row] = both[2 * row] + both[(2 * row) + 1];
}

void var_backward(const Backward& args) {
  const Rows rows = rows_of(args.inputs[0], args.params);
  const double divisor = degrees_of_freedom(rows.length, args.params);
  const Source<double> x(args.inputs[0], rows.axes);
  const Source<double> grad(args.grads[0]);
  const Sink<double> target(args.targets[0], rows.axes);
  const VectorKernels<double>& simd = vector_kernels<double>();
  parallel_each(rows.count, rows.length, [&](int64_t row) {
    const double* terms = x.at(row * rows.length);
    const double mean = simd.sum(terms, rows.length) / static_cast<double>(rows.length);
    simd.rescale(terms, mean, 2 * grad[row] / divisor, 0, target.at(row * rows.length),
                 rows.length);
  });
}

Number plain_variance(const std::vector<Number>& terms, const Params& params) {
  Complex mean = 0;
  for (const Number& term : terms) mean += term.complex();
  mean /= static_cast<double>(terms.size());
  double total = 0;
  for (const Number& term : terms) {
    const Complex deviation = term.complex() - mean;
    total += (deviation.real() * deviation.real()) + (deviation.imag() * deviation.imag());
  }
  return total / degrees_of_freedom(std::ssize(terms), params);
}

Sample sample_var(Sampler& sampler, DType dtype) {
  Sample sample =
      sample_reduction(sampler, sampler.tensor(dtype, sampler.shape(), Specials::kNonFinite));
  sample.params.set("ddof", sampler.between(0, 1));
  return sample;
}

void logsumexp_kernel(const KernelArgs& args) {
  const Rows rows = rows_of(args.inputs[0], args.params);
  visit_working(args.inputs[0].dtype, [&]<class T> {
    const Source<T> x(args.inputs[0], rows.axes);
    const Sink<double> y(args.outputs[0]);
    const VectorKernels<T>& simd = vector_kernels<T>();
    parallel_each(rows.count, rows.length, [&](int64_t row) {
      const T* terms = x.at(row * rows.length);
      const T largest = simd.max(terms, rows.length);
      y[row] = largest;
      if (std::isfinite(largest))
        y[row] += std::log(sum_of_exps(simd, terms, rows.length, largest));
    });
  });
}

// The softmax, computed afresh: a rounded result would be too coarse a shift.
void logsumexp_backward(const Backward& args) {
  const Rows rows = rows_of(args.inputs[0], args.params);
  visit_working(args.inputs[0].dtype, [&]<class T> {
    const Source<T> x(args.inputs[0], rows.axes);
    const Source<T> grad(args.grads[0]);
    const Sink<T> target(args.targets[0], rows.axes);
    const VectorKernels<T>& simd = vector_kernels<T>();
    parallel_each(rows.count, rows.length, [&](int64_t row) {
      const T* terms = x.at(row * rows.length);
      T* out = target.at(row * rows.length);
      simd.shifted_exp(terms, simd.max(terms, rows.length), out, rows.length);
      simd.rescale(out, 0, static_cast<T>(grad[row] / simd.sum(out, rows.length)), 0, out,
                   rows.length);
    });
  });
}

Number plain_logsumexp(const std::vector<Number>& terms, const Params& /*params*/) {
  double shift = -kInfinity<double>;
  for (const Number& term : terms) shift = std::max(shift, term.real());
  if (std::isinf(shift)) shift = 0;
  double total = 0;
  for (const Number& term : terms) total += std::exp(term.real() - shift);
  return shift + std::log(total);
}

}  // namespace

void add_spreads(OpList& list) {
  add_reduction(list,
                {.name = "var",
                 .summary = "The variance, with the count less ddof as its divisor",
                 .params = {{"ddof", 0.0}},
                 .dtypes = kAnyDType,
                 .infer = infer_var,
                 .kernel = var_kernel,
                 .gradient = gradient_from<var_backward>,
                 .reference = [](const KernelArgs& args) { reduce_plainly(args, plain_variance); },
                 .sample = sample_var});
  add_reduction(list,
                {.name = "logsumexp",
                 .summary = "log(sum(exp(a))), without overflow",
                 .dtypes = kFloatDTypes,
                 .infer =
                     [](InputSpecs inputs, const Params& params) {
                       return reduction_result(inputs[0], params, inputs[0].dtype);
                     },
                 .kernel = logsumexp_kernel,
                 .gradient = gradient_from<logsumexp_backward>,
                 .reference = [](const KernelArgs& args) { reduce_plainly(args, plain_logsumexp); },
                 .sample =
                     [](Sampler& sampler, DType dtype) {
                       return sample_reduction(
                           sampler, sampler.tensor(dtype, sampler.shape(), Specials::kExtreme));
                     }});
}

}  // namespace internal

Tensor var(const Tensor& a, const IntList& axis, bool keepdims, double ddof) {
  return internal::call_op("var", {a},
                           {{"axis", axis.list}, {"keepdims", keepdims}, {"ddof", ddof}});
}
Tensor logsumexp(const Tensor& a, const IntList& axis, bool keepdims) {
  return internal::call_reduction("logsumexp", a, axis, keepdims);
}

}  // namespace tensan
