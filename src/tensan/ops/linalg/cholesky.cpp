#include "tensan/ops/linalg/family.h"
#include "tensan/ops/support/product.h"

namespace tensan {
namespace internal {
namespace {

using lapack::Triangle;

void cholesky_kernel(const KernelArgs& args) {
  const InputView& input = args.inputs[0];
  const bool upper = args.params.flag("upper");
  const Entries entries = upper ? Entries::kUpper : Entries::kLower;
  expect_finite(input, entries);
  const MatrixBatch p(input.shape);
  for_matrices(input.dtype, p.count, p.n * p.n, [&]<class T>(int64_t first, int64_t last) {
    const LapackArray<T> a("a", p.n * p.n, p.n);
    for (int64_t i = first; i < last; ++i) {
      load_matrix(input, i, a.data());
      for (int64_t j = 0; j < p.n; ++j) a[j * (p.n + 1)] = std::real(a[j * (p.n + 1)]);
      if (const int order = lapack::Routines<T>::potrf(upper ? Triangle::kUpper : Triangle::kLower,
                                                       p.n, a.span())) {
        fail("{} is not positive definite: its leading minor of order {} is not positive",
             matrix_name(p.batch, i), order);
      }
      store_matrix(a.data(), p.n, args.outputs[0], i, entries);
    }
  });
}

template <class T>
void transpose_square(T* a, int64_t n) {
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < i; ++j) std::swap(a[(i * n) + j], a[(j * n) + i]);
  }
}

// With a = l * l', the gradient with respect to a whole symmetric matrix would be s = inv(l') * p *
// inv(l), where p is the lower triangle of l' * grad with its diagonal halved. The triangle of `a`
// that the operator reads gets the gradient of both halves, and the other triangle gets zero.
template <class T>
void differentiate_cholesky(const Backward& args, int64_t index, T* s) {
  const bool upper = args.params.flag("upper");
  const int64_t n = args.outputs[0].shape[-1];
  const auto size = static_cast<size_t>(n * n);
  const std::byte* factor = address(args.outputs[0], index * n * n);
  Product{kDTypeOf<T>,
          n,
          n,
          n,
          {factor, n, !upper},
          {address(args.grads[0], index * n * n), n, upper},
          reinterpret_cast<std::byte*>(s)}
      .run();
  for (int64_t i = 0; i < n; ++i) {
    s[i * (n + 1)] /= 2;
    std::fill(s + (i * (n + 1)) + 1, s + ((i + 1) * n), 0);
  }
  // LAPACK sees each matrix transposed, so this multiplies by inv(l) on the right.
  for (int side = 0; side < 2; ++side) {
    lapack::Routines<T>::trtrs(upper ? Triangle::kLower : Triangle::kUpper,
                               upper ? lapack::Op::kTranspose : lapack::Op::kNone,
                               lapack::Diagonal::kStored, n, n,
                               {reinterpret_cast<const T*>(factor), size}, {s, size});
    transpose_square(s, n);
  }
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < i; ++j) {
      T& read = s[upper ? (j * n) + i : (i * n) + j];
      read += std::exchange(s[upper ? (i * n) + j : (j * n) + i], 0);
    }
  }
}

void cholesky_backward(const Backward& args) {
  const OutputView& target = args.targets[0];
  const MatrixBatch p(target.shape);
  for_matrices<kWorkingFloats>(
      target.dtype, p.count, p.n * p.n, [&]<class T>(int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i)
          differentiate_cholesky(args, i, reinterpret_cast<T*>(address(target, i * p.n * p.n)));
      });
}

void cholesky_claims(const VerifyArgs& args, int64_t index, Claims& claims) {
  const bool upper = args.params.flag("upper");
  const Matrix a = Matrix::of(args.inputs[0], index).hermitian(upper);
  const Matrix factor = Matrix::of(args.outputs[0], index);
  claims.is_triangular(factor, upper, "the factor");
  for (size_t i = 0; i < a.rows; ++i)
    claims.hold(factor(i, i).real() > 0 && factor(i, i).imag() == 0,
                "the diagonal is not positive");
  claims.are_close(upper ? factor.adjoint() * factor : factor * factor.adjoint(), a, a.norm(),
                   "the factors do not give a");
}

}  // namespace

void add_cholesky(OpList& list) {
  list.add({.name = "cholesky",
            .summary = "The triangular l with a = l * l', from that triangle of a alone",
            .inputs = {{"a"}},
            .params = {{"upper", false}},
            .dtypes = kLapackDTypes,
            .infer = [](InputSpecs inputs, const Params&) -> Specs {
              MatrixBatch::checked_square(inputs[0]);
              return {inputs[0]};
            },
            .kernel = cholesky_kernel,
            .gradient = gradient_from<cholesky_backward>,
            .verify = verify_stack<cholesky_claims>,
            .sample = [](Sampler& sampler, DType dtype) -> Sample {
              return {{sample_dominant(sampler, dtype, sample_stack(sampler, /*square=*/true),
                                       /*shuffled=*/false)},
                      {{"upper", sampler.coin()}}};
            },
            .sample_invalid = [](Sampler& sampler, DType dtype) -> Sample {
              return sampler.coin() ? sample_not_finite(sampler, dtype)
                                    : Sample{{Tensor::full(dtype, {2, 2}, 1)}};
            }});
}

}  // namespace internal

Tensor cholesky(const Tensor& a, bool upper) {
  return internal::call_op("cholesky", {a}, {{"upper", upper}});
}

}  // namespace tensan
