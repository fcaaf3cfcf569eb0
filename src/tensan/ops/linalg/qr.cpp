#include "tensan/ops/linalg/family.h"

namespace tensan {
namespace internal {
namespace {

Specs infer_qr(InputSpecs inputs, const Params& params) {
  const MatrixBatch a = MatrixBatch::checked(inputs[0]);
  const int64_t inner = params.word("mode") == "complete" ? a.m : a.k;
  const TensorSpec r = {inputs[0].dtype, a.of({inner, a.n})};
  if (params.word("mode") == "r") return {r};
  const TensorSpec q = {r.dtype, a.of({a.m, inner})};
  MatrixBatch::checked(q, "q");
  return {q, r};
}

void qr_kernel(const KernelArgs& args) {
  const InputView& input = args.inputs[0];
  expect_finite(input);
  const MatrixBatch p(input.shape);
  if (p.k == 0) return store_identities(args.outputs[0]);
  const int64_t q_columns = args.outputs.size() > 1 ? args.outputs[0].shape[-1] : 0;
  const int64_t columns = std::max(p.n, q_columns);
  for_matrices(input.dtype, p.count, p.m * columns, [&]<class T>(int64_t first, int64_t last) {
    const int64_t side = std::max(p.m, columns);
    const LapackArray<T> a("a", p.m * columns, side);
    const LapackArray<T> tau("tau", p.k, side);
    const LapackArray<T> work("work", lapack::Routines<T>::qr_scratch(columns).work, side);
    for (int64_t i = first; i < last; ++i) {
      load_matrix(input, i, a.data());
      lapack::Routines<T>::geqrf(p.m, p.n, a.span(), tau.span(), work.span());
      store_matrix(a.data(), p.m, args.outputs.back(), i, Entries::kUpper);
      if (q_columns == 0) continue;
      lapack::Routines<T>::orgqr(p.m, q_columns, p.k, a.span(), tau.span(), work.span());
      store_matrix(a.data(), p.m, args.outputs[0], i);
    }
  });
}

void qr_claims(const VerifyArgs& args, int64_t index, Claims& claims) {
  const Matrix a = Matrix::of(args.inputs[0], index);
  const Matrix r = Matrix::of(args.outputs.back(), index);
  claims.is_triangular(r, /*upper=*/true, "r");
  if (args.outputs.size() == 1) {
    return claims.are_close(r.adjoint() * r, a.adjoint() * a, a.norm() * a.norm(),
                            "r' * r is not a' * a");
  }
  const Matrix q = Matrix::of(args.outputs[0], index);
  claims.has_orthonormal_columns(q, "q");
  claims.are_close(q * r, a, a.norm(), "q * r is not a");
}

constexpr std::array kQrModes = {"reduced", "complete", "r"};

}  // namespace

void add_qr(OpList& list) {
  list.add({.name = "qr",
            .summary = "a = q * r, with q orthonormal and r upper triangular; r alone if mode=r",
            .inputs = {{"a"}},
            .outputs = {"q", "r"},
            .params = {ParamSpec::choice("mode", "reduced complete r")},
            .dtypes = kLapackDTypes,
            .infer = infer_qr,
            .kernel = qr_kernel,
            .verify = verify_stack<qr_claims>,
            .sample = [](Sampler& sampler, DType dtype) -> Sample {
              return {{sampler.tensor(dtype, sample_stack(sampler, /*square=*/false))},
                      {{"mode", kQrModes[static_cast<size_t>(sampler.between(0, 2))]}}};
            },
            .sample_invalid = sample_not_finite});
}

}  // namespace internal

Qr qr(const Tensor& a, QrMode mode) {
  const std::vector<Tensor> outputs = internal::call_for_all(
      "qr", {a}, {{"mode", internal::kQrModes.at(static_cast<size_t>(mode))}});
  return {outputs.size() > 1 ? outputs[0] : Tensor(), outputs.back()};
}

}  // namespace tensan
