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

// A complex variance is the sum of the variances of the real and imaginary parts.
struct ComplexMoments {
  void add(const Complex* x, int64_t length) {
    std::array<double, kBlockLength> values;
    for_each_block(0, length, [&](int64_t first, int64_t count) {
      std::transform(x + first, x + first + count, values.data(),
                     [](Complex z) { return z.real(); });
      real.add(values.data(), count);
      std::transform(x + first, x + first + count, values.data(),
                     [](Complex z) { return z.imag(); });
      imag.add(values.data(), count);
    });
  }

  void merge(const ComplexMoments& later) {
    real.merge(later.real);
    imag.merge(later.imag);
  }

  Moments real;
  Moments imag;
};

void var_kernel(const KernelArgs& args) {
  const InputView& x = args.inputs[0];
  const Rows rows = rows_of(x, args.params);
  const double divisor = degrees_of_freedom(rows.length, args.params);
  const auto variance = [&](const Moments& row) { return row.squares / divisor; };
  if (kComplexDTypes.contains(x.dtype)) {
    reduce_rows<ComplexMoments, Complex>(
        x, rows.axes, args.outputs[0],
        [&](const ComplexMoments& row) { return variance(row.real) + variance(row.imag); });
  } else if (working_dtype(x.dtype) == DType::kFloat32) {
    reduce_rows<Moments, float>(x, rows.axes, args.outputs[0], variance);
  } else {
    reduce_rows<Moments, double>(x, rows.axes, args.outputs[0], variance);
  }
}

void var_backward(const Backward& args) {
  const int64_t length = rows_of(args.inputs[0], args.params).length;
  const double divisor = degrees_of_freedom(length, args.params);
  const Elements grads(args.grads[0]);
  const VectorKernels<double>& simd = vector_kernels<double>();
  for_each_band<double>(gradient_rows(args), [&](Band<double>& band) {
    const PerRow<double> grad(band, grads);
    PerRow<double> total(band);
    band.read([&](const Piece<double>& p) { total[p.row] += simd.sum(p.x, p.length); });
    band.write([&](const Piece<double>& p) {
      const double mean = total[p.row] / static_cast<double>(length);
      simd.rescale(p.x, mean, 2 * grad[p.row] / divisor, 0, p.out, p.length);
    });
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
  const InputView& x = args.inputs[0];
  visit_working(x.dtype, [&]<class T> {
    reduce_rows<Exponentials, T>(x, rows_of(x, args.params).axes, args.outputs[0],
                                 [](const Exponentials& row) { return row.log_sum(); });
  });
}

// The gradient is the softmax of the input. It is recomputed, since exp(x - result) would magnify
// the rounding of the stored result.
void logsumexp_backward(const Backward& args) {
  const Elements grads(args.grads[0]);
  visit_working(args.inputs[0].dtype, [&]<class T> {
    for_each_band<T>(gradient_rows(args), [&](Band<T>& band) {
      const PerRow<double> grad(band, grads);
      write_softmax(band, [&](int64_t row) { return grad[row]; }, [](const Piece<T>&) {});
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
