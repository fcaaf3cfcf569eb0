#include "tensan/lapack/gesdd.h"
#include "tensan/ops/linalg/family.h"
#include "tensan/ops/linalg/svd_reference.h"

namespace tensan {
namespace internal {
namespace {

using lapack::Job;

Specs infer_svd(InputSpecs inputs, const Params& params) {
  expect_rank(inputs[0], "a", 2);
  const DType dtype = inputs[0].dtype;
  const MatrixBatch a(inputs[0].shape);
  const bool full = params.flag("full_matrices");
  const Job job = params.flag("compute_uv") ? (full ? Job::kAll : Job::kSome) : Job::kNone;
  // Refuses a size beyond LAPACK's range before anything is allocated.
  if (count_of(inputs[0]) > 0)
    visit<kLapackDTypes>(dtype, [&]<class T> { lapack::gesdd_scratch<T>(job, a.m, a.n); });
  MatrixBatch::checked(inputs[0]);
  const TensorSpec s = {real_dtype(dtype), a.of({a.k})};
  if (job == Job::kNone) return {s};
  const Specs outputs = {
      {dtype, a.of({a.m, full ? a.m : a.k})}, s, {dtype, a.of({full ? a.n : a.k, a.n})}};
  MatrixBatch::checked(outputs[0], "u");
  MatrixBatch::checked(outputs[2], "vh");
  return outputs;
}

void svd_kernel(const KernelArgs& args) {
  if (args.outputs.size() > 1)
    return compute_svd(args.inputs[0], args.outputs[0], args.outputs[1], args.outputs[2]);
  const OutputView absent = {{args.inputs[0].dtype, {0, 0}, /*present=*/false}};
  compute_svd(args.inputs[0], absent, args.outputs[0], absent);
}

void svd_claims(const VerifyArgs& args, int64_t index, Claims& claims) {
  const Matrix a = Matrix::of(args.inputs[0], index);
  const InputView& values = args.outputs[args.outputs.size() > 1 ? 1 : 0];
  std::vector<double> s;
  for (const Complex& value : Matrix::of(as_columns(values), index).elements)
    s.push_back(value.real());
  const double epsilon = epsilon_of(values.dtype);
  claims.problem = args.outputs.size() == 1
                       ? check_singular_values(a, s, jacobi_singular_values(a), epsilon)
                       : check_svd(a, Matrix::of(args.outputs[0], index), s,
                                   Matrix::of(args.outputs[2], index), epsilon);
}

Sample sample_svd(Sampler& sampler, DType dtype) {
  return {{sampler.tensor(dtype, sample_stack(sampler, /*square=*/false))},
          {{"full_matrices", sampler.coin()}, {"compute_uv", !sampler.one_in(4)}}};
}

}  // namespace

void compute_svd(const InputView& a, const OutputView& u, const OutputView& s,
                 const OutputView& vh) {
  expect_finite(a);
  const MatrixBatch p(a.shape);
  // LAPACK does nothing for an empty matrix, but a full factor of one is an identity.
  if (p.k == 0) {
    store_identities(u);
    return store_identities(vh);
  }
  const int64_t u_columns = u.shape[-1];
  const int64_t vh_rows = vh.shape[-2];
  const Job job = u.present ? (u_columns + vh_rows > 2 * p.k ? Job::kAll : Job::kSome) : Job::kNone;
  for_matrices(a.dtype, p.count, p.m * p.n, [&]<class T>(int64_t first, int64_t last) {
    using R = lapack::Real<T>;
    const lapack::GesddScratch sizes = lapack::gesdd_scratch<T>(job, p.m, p.n);
    WorkspaceLayout layout;
    const auto copy = layout.add<T>("a", p.m * p.n);
    const auto left = layout.add<T>("u", p.m * u_columns);
    const auto right = layout.add<T>("vt", vh_rows * p.n);
    const auto work = layout.add<T>("work", sizes.work);
    const auto rwork = layout.add<R>("rwork", sizes.rwork);
    const auto iwork = layout.add<lapack::Int>("iwork", sizes.iwork);
    layout.allow_read_ahead<T>(std::max(p.m, p.n));
    const Workspace workspace(layout);

    for (int64_t i = first; i < last; ++i) {
      load_matrix(a, i, workspace[copy].data());
      const std::span values(reinterpret_cast<R*>(address(s, i * p.k)), static_cast<size_t>(p.k));
      const auto call = [&](auto... scratch) {
        lapack::gesdd(job, p.m, p.n, workspace[copy], p.m, values, workspace[left], p.m,
                      workspace[right], std::max<int64_t>(1, vh_rows), workspace[work],
                      workspace[scratch]...);
      };
      if constexpr (lapack::kIsComplex<T>) {
        call(rwork, iwork);
      } else {
        call(iwork);
      }
      if (!u.present) continue;
      store_matrix(workspace[left].data(), p.m, u, i);
      store_matrix(workspace[right].data(), vh_rows, vh, i);
    }
  });
}

void add_svd(OpList& list) {
  list.add({.name = "svd",
            .summary = "Singular value decomposition; s alone if compute_uv=false",
            .inputs = {{"a"}},
            .outputs = {"u", "s", "vh"},
            .params = {{"full_matrices", true}, {"compute_uv", true}},
            .dtypes = kLapackDTypes,
            .infer = infer_svd,
            .kernel = svd_kernel,
            .verify = verify_stack<svd_claims>,
            .sample = sample_svd,
            .sample_invalid = sample_not_finite});
}

}  // namespace internal

Svd svd(const Tensor& a, bool full_matrices) {
  const std::vector<Tensor> outputs =
      internal::call_for_all("svd", {a}, {{"full_matrices", full_matrices}});
  return {outputs[0], outputs[1], outputs[2]};
}

Tensor svdvals(const Tensor& a) { return internal::call_op("svd", {a}, {{"compute_uv", false}}); }

}  // namespace tensan
