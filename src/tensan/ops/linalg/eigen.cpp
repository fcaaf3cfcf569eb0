// eigh and eig.

#include "tensan/ops/linalg/family.h"

namespace tensan {
namespace internal {
namespace {

bool reads_upper(const Params& params) { return params.word("UPLO") == "U"; }

Specs infer_eigh(InputSpecs inputs, const Params& /*params*/) {
  const MatrixBatch a = MatrixBatch::checked_square(inputs[0]);
  if (a.count > 0) {
    visit<kLapackDTypes>(inputs[0].dtype,
                         [&]<class T> { lapack::Routines<T>::syevd_scratch(a.n); });
  }
  return {{real_dtype(inputs[0].dtype), a.of({a.n})}, inputs[0]};
}

void eigh_kernel(const KernelArgs& args) {
  const InputView& input = args.inputs[0];
  const bool upper = reads_upper(args.params);
  expect_finite(input, upper ? Entries::kUpper : Entries::kLower);
  const MatrixBatch p(input.shape);
  for_matrices(input.dtype, p.count, p.n * p.n, [&]<class T>(int64_t first, int64_t last) {
    using R = lapack::Real<T>;
    const lapack::ScratchLengths sizes = lapack::Routines<T>::syevd_scratch(p.n);
    const LapackArray<T> a("a", p.n * p.n, p.n);
    const LapackArray<T> work("work", sizes.work, p.n);
    const LapackArray<R> rwork("rwork", sizes.rwork, p.n);
    const LapackArray<lapack::Int> iwork("iwork", sizes.iwork, 0);
    for (int64_t i = first; i < last; ++i) {
      load_matrix(input, i, a.data());
      const std::span values(reinterpret_cast<R*>(address(args.outputs[0], i * p.n)),
                             static_cast<size_t>(p.n));
      lapack::Routines<T>::syevd(upper ? lapack::Triangle::kUpper : lapack::Triangle::kLower, p.n,
                                 a.span(), values, work.span(), rwork.span(), iwork.span());
      store_matrix(a.data(), p.n, args.outputs[1], i);
    }
  });
}

// Checks the eigenpairs of matrix `index` against `a`, and returns the eigenvalues.
Matrix claim_eigenpairs(const Matrix& a, const VerifyArgs& args, int64_t index, Claims& claims) {
  Matrix values = Matrix::of(as_columns(args.outputs[0]), index);
  const Matrix vectors = Matrix::of(args.outputs[1], index);
  Matrix scaled = vectors;
  for (size_t i = 0; i < scaled.elements.size(); ++i)
    scaled.elements[i] *= values.elements[i % a.rows];
  claims.are_close(a * vectors, scaled, a.norm() * vectors.norm(), "a * v is not w * v");
  return values;
}

void eigh_claims(const VerifyArgs& args, int64_t index, Claims& claims) {
  const Matrix w = claim_eigenpairs(
      Matrix::of(args.inputs[0], index).hermitian(reads_upper(args.params)), args, index, claims);
  for (size_t i = 1; i < w.rows; ++i)
    claims.hold(w(i - 1, 0).real() <= w(i, 0).real(), "the values do not ascend");
  claims.has_orthonormal_columns(Matrix::of(args.outputs[1], index), "v");
}

Specs infer_eig(InputSpecs inputs, const Params& /*params*/) {
  const MatrixBatch a = MatrixBatch::checked_square(inputs[0]);
  const DType dtype =
      real_dtype(inputs[0].dtype) == DType::kFloat32 ? DType::kComplex64 : DType::kComplex128;
  return {{dtype, a.of({a.n})}, {dtype, inputs[0].shape}};
}

// LAPACK gives a conjugate pair of vectors as two columns: the real part and the imaginary part.
template <class R>
void unpack_pairs(int64_t n, const R* wr, const R* wi, const R* vr, std::complex<R>* values,
                  std::complex<R>* vectors) {
  for (int64_t j = 0; j < n; ++j) {
    values[j] = {wr[j], wi[j]};
    const R* real = vr + ((wi[j] < 0 ? j - 1 : j) * n);
    for (int64_t i = 0; i < n; ++i)
      vectors[(i * n) + j] = {real[i], wi[j] == 0 ? 0 : (wi[j] > 0 ? real[n + i] : -real[n + i])};
  }
}

void eig_kernel(const KernelArgs& args) {
  const InputView& input = args.inputs[0];
  expect_finite(input);
  const MatrixBatch p(input.shape);
  for_matrices(input.dtype, p.count, p.n * p.n, [&]<class T>(int64_t first, int64_t last) {
    using R = lapack::Real<T>;
    const lapack::ScratchLengths sizes = lapack::Routines<T>::geev_scratch(p.n);
    const LapackArray<T> a("a", p.n * p.n, p.n);
    const LapackArray<T> w("w", p.n, p.n);
    const LapackArray<T> wi("wi", p.n, p.n);
    const LapackArray<T> vr("vr", p.n * p.n, p.n);
    const LapackArray<T> work("work", sizes.work, p.n);
    const LapackArray<R> rwork("rwork", sizes.rwork, p.n);
    for (int64_t i = first; i < last; ++i) {
      load_matrix(input, i, a.data());
      lapack::Routines<T>::geev(p.n, a.span(), w.span(), wi.span(), vr.span(), work.span(),
                                rwork.span());
      auto* values = reinterpret_cast<std::complex<R>*>(address(args.outputs[0], i * p.n));
      if constexpr (lapack::kIsComplex<T>) {
        std::copy_n(w.data(), p.n, values);
        store_matrix(vr.data(), p.n, args.outputs[1], i);
      } else {
        unpack_pairs(p.n, w.data(), wi.data(), vr.data(), values,
                     reinterpret_cast<std::complex<R>*>(address(args.outputs[1], i * p.n * p.n)));
      }
    }
  });
}

void eig_claims(const VerifyArgs& args, int64_t index, Claims& claims) {
  const Matrix a = Matrix::of(args.inputs[0], index);
  const Matrix w = claim_eigenpairs(a, args, index, claims);
  const Matrix v = Matrix::of(args.outputs[1], index);
  Complex excess = 0;
  for (size_t j = 0; j < a.rows; ++j) {
    excess += w(j, 0) - a(j, j);
    double length = 0;
    for (size_t i = 0; i < a.rows; ++i) length += std::norm(v(i, j));
    claims.hold(std::abs(length - 1) <= claims.tolerance(), "a vector's length is not 1");
  }
  claims.hold(std::abs(excess) <= claims.tolerance() * a.norm(),
              "the values do not sum to the trace");
}

Sample sample_square(Sampler& sampler, DType dtype) {
  return {{sampler.tensor(dtype, sample_stack(sampler, /*square=*/true))}};
}

Eigenpairs as_eigen(const std::vector<Tensor>& outputs) { return {outputs[0], outputs[1]}; }

}  // namespace

void add_eigen_ops(OpList& list) {
  list.add(
      {.name = "eigh",
       .summary = "Ascending eigenvalues and eigenvectors of a Hermitian matrix, from one triangle",
       .inputs = {{"a"}},
       .outputs = {"eigenvalues", "eigenvectors"},
       .params = {ParamSpec::choice("UPLO", "L U").or_name("uplo")},
       .dtypes = kLapackDTypes,
       .infer = infer_eigh,
       .kernel = eigh_kernel,
       .verify = verify_stack<eigh_claims>,
       .sample =
           [](Sampler& sampler, DType dtype) {
             Sample sample = sample_square(sampler, dtype);
             sample.params.set("UPLO", sampler.coin() ? "U" : "L");
             return sample;
           },
       .sample_invalid = sample_not_finite});
  list.add({.name = "eig",
            .summary = "Eigenvalues and right eigenvectors, always complex",
            .inputs = {{"a"}},
            .outputs = {"eigenvalues", "eigenvectors"},
            .dtypes = kLapackDTypes,
            .infer = infer_eig,
            .kernel = eig_kernel,
            .verify = verify_stack<eig_claims>,
            .sample = sample_square,
            .sample_invalid = sample_not_finite});
}

}  // namespace internal

Eigenpairs eigh(const Tensor& a, bool upper) {
  return internal::as_eigen(internal::call_for_all("eigh", {a}, {{"UPLO", upper ? "U" : "L"}}));
}
Eigenpairs eig(const Tensor& a) { return internal::as_eigen(internal::call_for_all("eig", {a})); }

}  // namespace tensan
