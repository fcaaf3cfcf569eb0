// solve, inv and solve_triangular.

#include "tensan/ops/linalg/family.h"
#include "tensan/ops/support/product.h"
#include "tensan/ops/support/sum.h"

namespace tensan {
namespace internal {
namespace {

using lapack::Op;

struct Solver {
  Op op = Op::kNone;
  // The entries of `a` to use. If they exclude the diagonal, it is taken to be all ones.
  Entries entries = Entries::kAll;

  // All three are stacks of matrices, and `x` has the shape that the others broadcast to.
  void run(const InputView& a, const InputView& b, const OutputView& x) const {
    const MatrixBatch p(x.shape);
    const Shape a_batch = a.shape.drop_last(2);
    const Shape b_batch = b.shape.drop_last(2);
    // One matrix is factored once, for all its right-hand sides.
    const int64_t run_length =
        a_batch.element_count() == 1 && entries == Entries::kAll ? p.count : 1;
    for_matrices(x.dtype, p.count / run_length, p.m * (p.m + p.n),
                 [&]<class T>(int64_t first, int64_t last) {
                   const LapackArray<T> factors("a", p.m * p.m, p.m);
                   const LapackArray<T> columns("b", p.m * p.n, p.m);
                   const LapackArray<lapack::Int> pivots("ipiv", p.m, 0);
                   for (int64_t i = first * run_length, loaded = -1; i < last * run_length; ++i) {
                     const int64_t index = broadcast_index(i, p.batch, a_batch);
                     const bool is_new = std::exchange(loaded, index) != index;
                     if (is_new) load_matrix(a, index, factors.data());
                     load_matrix(b, broadcast_index(i, p.batch, b_batch), columns.data());
                     if (const int pivot =
                             solve_one(p, is_new, factors.span(), pivots.span(), columns.span())) {
                       fail("{} is singular: its pivot {} is 0", matrix_name(a_batch, index),
                            pivot);
                     }
                     store_matrix(columns.data(), p.m, x, i);
                   }
                 });
  }

  template <class T>
  int solve_one(const MatrixBatch& p, bool is_new, std::span<T> a, std::span<lapack::Int> pivots,
                std::span<T> b) const {
    using Routines = lapack::Routines<T>;
    if (entries != Entries::kAll) {
      const bool upper = entries == Entries::kUpper || entries == Entries::kAbove;
      const bool unit = entries == Entries::kAbove || entries == Entries::kBelow;
      return Routines::trtrs(upper ? lapack::Triangle::kUpper : lapack::Triangle::kLower, op,
                             unit ? lapack::Diagonal::kUnit : lapack::Diagonal::kStored, p.m, p.n,
                             a, b);
    }
    const int pivot = is_new ? Routines::getrf(p.m, p.m, a, pivots) : 0;
    if (pivot == 0) Routines::getrs(op, p.m, p.n, a, pivots, b);
    return pivot;
  }
};

void negate(const OutputView& view) {
  visit<kWorkingFloats>(view.dtype, [&]<class T> {
    for (T& element : view.elements<T>()) element = -element;
  });
}

void claim_solution(const Matrix& a, const Matrix& x, const Matrix& b, Claims& claims) {
  claims.are_close(a * x, b, a.norm() * x.norm(), "a * x is not b");
}

Specs infer_solve(InputSpecs inputs, const Params& /*params*/) {
  MatrixBatch::checked_square(inputs[0]);
  return {{inputs[0].dtype, LinearSystem(inputs[0].shape, inputs[1].shape).result()}};
}

void solve_kernel(const KernelArgs& args) {
  expect_finite(args.inputs[0]);
  const LinearSystem system(args.inputs[0].shape, args.inputs[1].shape);
  Solver().run(args.inputs[0], reshaped(args.inputs[1], system.b),
               reshaped(args.outputs[0], system.x));
}

void solve_backward(const Backward& args) {
  const LinearSystem system(args.inputs[0].shape, args.inputs[1].shape);
  const Temporary by_b("gradient by b", args.inputs[0].dtype, system.x);
  Solver{Op::kTranspose}.run(args.inputs[0], reshaped(args.grads[0], system.x), by_b);
  if (args.targets[1].present) sum_to_shape(as_input(by_b), reshaped(args.targets[1], system.b));
  if (!args.targets[0].present) return;
  negate(by_b);
  multiply_stacks(as_input(by_b), false, reshaped(args.outputs[0], system.x), true,
                  args.targets[0]);
}

std::optional<std::string> verify_solve(const VerifyArgs& all) {
  return verify_each(
      all, LinearSystem(all.inputs[0].shape, all.inputs[1].shape).batch,
      [](const VerifyArgs& args, int64_t index, Claims& claims) {
        const LinearSystem system(args.inputs[0].shape, args.inputs[1].shape);
        claim_solution(matrix_at(args.inputs[0], system.batch, index),
                       Matrix::of(reshaped(args.outputs[0], system.x), index),
                       matrix_at(reshaped(args.inputs[1], system.b), system.batch, index), claims);
      });
}

Sample sample_inv(Sampler& sampler, DType dtype) {
  return {
      {sample_dominant(sampler, dtype, sample_stack(sampler, /*square=*/true), /*shuffled=*/true)}};
}

Sample sample_solve(Sampler& sampler, DType dtype) {
  Sample sample = sample_inv(sampler, dtype);
  sample.inputs.push_back(sample_right_side(sampler, dtype, sample.inputs[0].shape()));
  return sample;
}

template <size_t kInputCount>
Sample sample_unsolvable(Sampler& sampler, DType dtype) {
  Sample sample =
      sampler.coin() ? sample_not_finite(sampler, dtype) : Sample{{Tensor::zeros(dtype, {3, 3})}};
  sample.inputs.resize(kInputCount, Tensor::zeros(dtype, {3, 1}));
  return sample;
}

void inv_kernel(const KernelArgs& args) {
  const InputView& a = args.inputs[0];
  expect_finite(a);
  const Temporary identity("identity", a.dtype, {a.shape[-1], a.shape[-1]});
  store_identities(identity);
  Solver().run(a, as_input(identity), args.outputs[0]);
}

void inv_backward(const Backward& args) {
  const InputView& inverse = args.outputs[0];
  const Temporary left("left product", inverse.dtype, inverse.shape);
  multiply_stacks(inverse, true, args.grads[0], false, left);
  negate(left);
  multiply_stacks(as_input(left), false, inverse, true, args.targets[0]);
}

void inv_claims(const VerifyArgs& args, int64_t index, Claims& claims) {
  const Matrix a = Matrix::of(args.inputs[0], index);
  claim_solution(a, Matrix::of(args.outputs[0], index), Matrix::identity(a.rows), claims);
}

// A right-sided system x * a = b is solved as its transpose, a' * x' = b'.
Shape left_sided(const Shape& shape, const Params& params) {
  return params.flag("left") || shape.rank() < 2
             ? shape
             : shape.drop_last(2).append({shape[-1], shape[-2]});
}

// Unlike solve, solve_triangular treats `b` as a vector only if it has exactly one axis.
LinearSystem triangular_system(const Shape& a, const Shape& b, const Params& params) {
  Shape sides = left_sided(b, params);
  if (sides.rank() > 1 && sides.rank() < a.rank()) sides = Shape{1}.append(sides);
  return {a, sides};
}

Specs infer_triangular(InputSpecs inputs, const Params& params) {
  MatrixBatch::checked_square(inputs[0]);
  const LinearSystem system = triangular_system(inputs[0].shape, inputs[1].shape, params);
  return {{inputs[0].dtype, system.has_vectors ? system.result() : left_sided(system.x, params)}};
}

void triangular_kernel(const KernelArgs& args) {
  const bool upper = args.params.flag("upper");
  const bool left = args.params.flag("left");
  const Solver solver = {left ? Op::kNone : Op::kTranspose,
                         args.params.flag("unitriangular")
                             ? (upper ? Entries::kAbove : Entries::kBelow)
                             : (upper ? Entries::kUpper : Entries::kLower)};
  expect_finite(args.inputs[0], solver.entries);
  const LinearSystem system =
      triangular_system(args.inputs[0].shape, args.inputs[1].shape, args.params);
  const auto rows_last = [&](const Shape& shape) {
    return left || system.has_vectors ? 0 : only_axis(shape.rank() - 2);
  };
  const StagedInput b(args.inputs[1], args.inputs[1].dtype, rows_last(args.inputs[1].shape));
  const StagedOutput x(args.outputs[0], b.dtype, rows_last(args.outputs[0].shape));
  solver.run(args.inputs[0], reshaped<InputView>(b, system.b), reshaped<OutputView>(x, system.x));
}

void triangular_claims(const VerifyArgs& args, int64_t index, Claims& claims) {
  const LinearSystem system =
      triangular_system(args.inputs[0].shape, args.inputs[1].shape, args.params);
  Matrix a = matrix_at(args.inputs[0], system.batch, index).triangle(args.params.flag("upper"));
  for (size_t i = 0; i < a.rows && args.params.flag("unitriangular"); ++i) a(i, i) = 1;
  const Matrix x = Matrix::of(reshaped(args.outputs[0], left_sided(system.x, args.params)), index);
  const Matrix b =
      matrix_at(reshaped(args.inputs[1], left_sided(system.b, args.params)), system.batch, index);
  args.params.flag("left") ? claim_solution(a, x, b, claims)
                           : claim_solution(a.adjoint(), x.adjoint(), b.adjoint(), claims);
}

Sample sample_triangular(Sampler& sampler, DType dtype) {
  const Shape shape = sample_stack(sampler, /*square=*/true);
  const Params params = {
      {"upper", sampler.coin()}, {"left", !sampler.coin()}, {"unitriangular", sampler.coin()}};
  const Shape sides =
      sampler.one_in(6)
          ? Shape{shape[-1]}
          : sampler.broadcastable(shape.drop_last(2)).append({shape[-1], sampler.extent(4)});
  return {{sample_dominant(sampler, dtype, shape, /*shuffled=*/false),
           sampler.tensor(dtype, left_sided(sides, params))},
          params};
}

}  // namespace

void add_solve_ops(OpList& list) {
  list.add({.name = "solve",
            .summary = "The x with a * x = b",
            .inputs = {{"a"}, {"b"}},
            .dtypes = kLapackDTypes,
            .infer = infer_solve,
            .kernel = solve_kernel,
            .gradient = gradient_from<solve_backward>,
            .verify = verify_solve,
            .sample = sample_solve,
            .sample_invalid = sample_unsolvable<2>});
  list.add(
      {.name = "solve_triangular",
       .summary = "The x with a * x = b, or x * a = b, from one triangle of a",
       .inputs = {{"a"}, {"b"}},
       .params = {{"upper", true}, {"left", true}, {"unitriangular", false}},
       .dtypes = kLapackDTypes,
       .infer = infer_triangular,
       .kernel = triangular_kernel,
       .verify =
           [](const VerifyArgs& args) {
             return verify_each(
                 args,
                 triangular_system(args.inputs[0].shape, args.inputs[1].shape, args.params).batch,
                 triangular_claims);
           },
       .sample = sample_triangular,
       .sample_invalid = sample_unsolvable<2>});
  list.add({.name = "inv",
            .summary = "The inverse",
            .inputs = {{"a"}},
            .dtypes = kLapackDTypes,
            .infer = [](InputSpecs inputs, const Params&) -> Specs {
              MatrixBatch::checked_square(inputs[0]);
              return {inputs[0]};
            },
            .kernel = inv_kernel,
            .gradient = gradient_from<inv_backward>,
            .verify = verify_stack<inv_claims>,
            .sample = sample_inv,
            .sample_invalid = sample_unsolvable<1>});
}

}  // namespace internal

Tensor solve(const Tensor& a, const Tensor& b) { return internal::call_op("solve", {a, b}); }
Tensor inv(const Tensor& a) { return internal::call_op("inv", {a}); }

Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left,
                        bool unitriangular) {
  return internal::call_op("solve_triangular", {a, b},
                           {{"upper", upper}, {"left", left}, {"unitriangular", unitriangular}});
}

}  // namespace tensan
