// pinv and lstsq. As in NumPy they work in double precision, since a cut-off such as 1e-15 would
// not tell a single-precision singular value from zero.

#include "tensan/lapack/gesdd.h"
#include "tensan/ops/linalg/family.h"
#include "tensan/ops/linalg/svd_reference.h"
#include "tensan/ops/support/product.h"

namespace tensan {
namespace internal {
namespace {

void check_decomposable(const TensorSpec& input) {
  const MatrixBatch a = MatrixBatch::checked(input);
  if (count_of(input) == 0) return;
  const bool is_complex = kComplexDTypes.contains(input.dtype);
  (is_complex ? lapack::gesdd_scratch<Complex> : lapack::gesdd_scratch<double>)(lapack::Job::kSome,
                                                                                a.m, a.n);
}

// The relative cut-off for singular values. As in LAPACK, a negative `rcond` means the
// epsilon of double.
double cut_off(const TensorSpec& a, const Params& params) {
  if (params.is_none("rcond"))
    return epsilon_of(a.dtype) * static_cast<double>(std::max(a.shape[-2], a.shape[-1]));
  const double rcond = expect_between(params, "rcond", -kInfinity<double>, kInfinity<double>);
  return rcond < 0 ? epsilon_of(DType::kFloat64) : rcond;
}

// The pseudo-inverse is transpose(right) * transpose(left).
struct InverseFactors {
  InverseFactors(const InputView& input, double rcond)
      : p(input.shape),
        a(input, widest_dtype(input.dtype)),
        left("u", a.dtype, p.of({p.m, p.k})),
        s("s", DType::kFloat64, p.of({p.k})),
        right("vh", a.dtype, p.of({p.k, p.n})),
        rank("rank", DType::kInt64, p.batch) {
    compute_svd(a, left, s, right);
    const int64_t parts = a.dtype == DType::kComplex128 ? 2 : 1;
    const Sink<int64_t> ranks(rank);
    const Source<double> values(as_input(s));
    auto* rows = reinterpret_cast<double*>(right.data);
    clear(ranks);
    for (int64_t i = 0; i < count_of(s); ++i) {
      const bool counts = values[i] > rcond * values[i - (i % p.k)];
      ranks[i / p.k] += counts ? 1 : 0;
      for (int64_t j = 0; j < parts * p.n; ++j, ++rows) *rows = counts ? *rows / values[i] : 0;
    }
    if (parts == 1) return;
    for (const Temporary* factor : {&left, &right}) {
      for (Complex& element : factor->elements<Complex>()) element = std::conj(element);
    }
  }

  MatrixBatch p;
  StagedInput a;
  Temporary left;
  Temporary s;
  Temporary right;
  Temporary rank;
};

Specs infer_pinv(InputSpecs inputs, const Params& params) {
  check_decomposable(inputs[0]);
  cut_off(inputs[0], params);
  const MatrixBatch a(inputs[0].shape);
  return {{inputs[0].dtype, a.of({a.n, a.m})}};
}

void pinv_kernel(const KernelArgs& args) {
  const InverseFactors factors(args.inputs[0], cut_off(args.inputs[0], args.params));
  multiply_stacks(as_input(factors.right), true, as_input(factors.left), true,
                  StagedOutput(args.outputs[0], factors.a.dtype));
}

// The four Moore-Penrose conditions, which define the pseudo-inverse.
void pinv_claims(const VerifyArgs& args, int64_t index, Claims& claims) {
  const Matrix a = Matrix::of(args.inputs[0], index);
  const Matrix x = Matrix::of(args.outputs[0], index);
  const Matrix ax = a * x;
  const Matrix xa = x * a;
  const double condition = 1 + (a.norm() * x.norm());
  const double dropped =
      cut_off(args.inputs[0], args.params) / claims.tolerance() * static_cast<double>(a.rows);
  claims.are_close(ax * a, a, (condition + dropped) * a.norm(), "a * x * a is not a");
  claims.are_close(xa * x, x, condition * x.norm(), "x * a * x is not x");
  claims.are_close(ax, ax.adjoint(), condition, "a * x is not Hermitian");
  claims.are_close(xa, xa.adjoint(), condition, "x * a is not Hermitian");
}

// Ties and broadcasting make some samples rank-deficient. The cut-off is far from rounding errors.
Sample sample_pinv(Sampler& sampler, DType dtype) {
  return {{sampler.tensor(dtype, sample_stack(sampler, /*square=*/false))}, {{"rcond", 1e-9}}};
}

Specs infer_lstsq(InputSpecs inputs, const Params& params) {
  check_decomposable(inputs[0]);
  cut_off(inputs[0], params);
  const MatrixBatch a(inputs[0].shape);
  const LinearSystem system(inputs[0].shape, inputs[1].shape);
  const DType real = real_dtype(inputs[0].dtype);
  return {{inputs[0].dtype, system.result()},
          {real, system.batch.append({a.m > a.n ? system.b[-1] : 0})},
          {DType::kInt32, a.batch},
          {real, a.of({a.k})}};
}

void store_residuals(const InputView& a, const InputView& x, const InputView& b,
                     const OutputView& output) {
  const Temporary fitted("fitted", a.dtype, x.shape.with(-2, a.shape[-2]));
  multiply_stacks(a, false, x, false, fitted);
  const Source<Complex> got(as_input(fitted));
  const Source<Complex> wanted(b);
  const Sink<double> residuals(output);
  clear(residuals);
  const MatrixBatch p(fitted.shape);
  for (int64_t index = 0; index < p.count; ++index) {
    const Complex* sides =
        wanted.at(broadcast_index(index, p.batch, b.shape.drop_last(2)) * p.m * p.n);
    for (int64_t i = 0; i < p.m * p.n; ++i)
      residuals[(index * p.n) + (i % p.n)] += std::norm(got[(index * p.m * p.n) + i] - sides[i]);
  }
}

void lstsq_kernel(const KernelArgs& args) {
  const LinearSystem system(args.inputs[0].shape, args.inputs[1].shape);
  const InverseFactors factors(args.inputs[0], cut_off(args.inputs[0], args.params));
  const InputView b = reshaped(args.inputs[1], system.b);
  const Temporary rotated("rotated b", factors.a.dtype, system.x.with(-2, factors.p.k));
  const StagedOutput x(reshaped(args.outputs[0], system.x), factors.a.dtype);
  multiply_stacks(as_input(factors.left), true, b, false, rotated);
  multiply_stacks(as_input(factors.right), true, as_input(rotated), false, x);
  if (count_of(args.outputs[1]) > 0) store_residuals(factors.a, as_input(x), b, args.outputs[1]);
  convert_all(as_input(factors.rank), args.outputs[2]);
  convert_all(as_input(factors.s), args.outputs[3]);
}

void lstsq_claims(const VerifyArgs& args, int64_t index, Claims& claims) {
  const LinearSystem system(args.inputs[0].shape, args.inputs[1].shape);
  const int64_t own = broadcast_index(index, system.batch, args.outputs[2].shape);
  const Matrix a = Matrix::of(args.inputs[0], own);
  const Matrix b = matrix_at(reshaped(args.inputs[1], system.b), system.batch, index);
  const Matrix x = Matrix::of(reshaped(args.outputs[0], system.x), index);
  const Matrix fitted = a * x;
  const double rcond = cut_off(args.inputs[0], args.params);
  const double size = (a.norm() * x.norm()) + b.norm();
  const double dropped = rcond / claims.tolerance() * static_cast<double>(a.rows);
  claims.are_close(a.adjoint() * fitted, a.adjoint() * b, a.norm() * size * (1 + dropped),
                   "x does not solve the normal equations");

  const std::vector<double> s = jacobi_singular_values(a);
  const auto rank = static_cast<size_t>(
      std::ranges::count_if(s, [&](double value) { return value > rcond * s[0]; }));
  claims.are_close(Matrix::of(as_columns(args.outputs[3]), own),
                   {s.size(), 1, {s.begin(), s.end()}}, a.norm(), "s is wrong");
  claims.hold(std::cmp_equal(get(args.outputs[2], own).integer(), rank), "the rank is wrong");
  claims.hold(x.norm() <= (rank == 0 ? 0 : 1.001 * b.norm() / s[rank - 1]),
              "x is not the shortest solution");

  const Matrix residuals = Matrix::of(as_columns(args.outputs[1]), index);
  Matrix expected = Matrix::zeros(residuals.rows, 1);
  for (size_t i = 0; i < b.elements.size() && residuals.rows > 0; ++i)
    expected(i % b.columns, 0) += std::norm(fitted.elements[i] - b.elements[i]);
  claims.are_close(residuals, expected, size * size, "the residuals are wrong");
}

Sample sample_lstsq(Sampler& sampler, DType dtype) {
  Sample sample = sample_pinv(sampler, dtype);
  sample.inputs.push_back(sample_right_side(sampler, dtype, sample.inputs[0].shape()));
  return sample;
}

}  // namespace

void add_least_squares_ops(OpList& list) {
  list.add({.name = "lstsq",
            .summary = "The shortest x that brings a * x closest to b",
            .inputs = {{"a"}, {"b"}},
            .outputs = {"x", "residuals", "rank", "s"},
            .params = {ParamSpec::optional("rcond", ParamType::kReal)},
            .dtypes = kLapackDTypes,
            .infer = infer_lstsq,
            .kernel = lstsq_kernel,
            .verify =
                [](const VerifyArgs& args) {
                  return verify_each(args,
                                     LinearSystem(args.inputs[0].shape, args.inputs[1].shape).batch,
                                     lstsq_claims);
                },
            .sample = sample_lstsq});
  list.add({.name = "pinv",
            .summary = "The Moore-Penrose pseudo-inverse",
            .inputs = {{"a"}},
            .params = {{"rcond", 1e-15}},
            .dtypes = kLapackDTypes,
            .infer = infer_pinv,
            .kernel = pinv_kernel,
            .verify = verify_stack<pinv_claims>,
            .sample = sample_pinv,
            .sample_invalid = sample_not_finite});
}

}  // namespace internal

Lstsq lstsq(const Tensor& a, const Tensor& b, std::optional<double> rcond) {
  const std::vector<Tensor> outputs = internal::call_for_all("lstsq", {a, b}, {{"rcond", rcond}});
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

Tensor pinv(const Tensor& a, double rcond) {
  return internal::call_op("pinv", {a}, {{"rcond", rcond}});
}

}  // namespace tensan
