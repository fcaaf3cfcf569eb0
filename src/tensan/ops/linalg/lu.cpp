// lu, det and slogdet.

#include <numeric>

#include "tensan/ops/linalg/family.h"

namespace tensan {
namespace internal {
namespace {

// Calls use(index, factors, pivots) for each matrix. A singular one is no error here.
template <class Use>
void for_each_factored(const InputView& input, const Use& use) {
  expect_finite(input);
  const MatrixBatch p(input.shape);
  for_matrices(input.dtype, p.count, p.m * p.n, [&]<class T>(int64_t first, int64_t last) {
    const LapackArray<T> a("a", p.m * p.n, std::max(p.m, p.n));
    const LapackArray<lapack::Int> pivots("ipiv", p.k, 0);
    for (int64_t i = first; i < last; ++i) {
      load_matrix(input, i, a.data());
      if (p.k > 0) lapack::Routines<T>::getrf(p.m, p.n, a.span(), pivots.span());
      use(i, reinterpret_cast<const std::byte*>(a.data()), pivots.data());
    }
  });
}

Specs infer_lu(InputSpecs inputs, const Params& /*params*/) {
  const MatrixBatch a = MatrixBatch::checked(inputs[0]);
  const DType dtype = inputs[0].dtype;
  return {{dtype, a.of({a.m, a.m})}, {dtype, a.of({a.m, a.k})}, {dtype, a.of({a.k, a.n})}};
}

void lu_kernel(const KernelArgs& args) {
  const MatrixBatch p(args.inputs[0].shape);
  clear(args.outputs[0]);
  for_each_factored(args.inputs[0],
                    [&](int64_t index, const std::byte* factors, const lapack::Int* pivots) {
                      store_matrix(factors, p.m, args.outputs[1], index, Entries::kBelow);
                      store_matrix(factors, p.m, args.outputs[2], index, Entries::kUpper);
                      const Scratch<int64_t> rows("rows", p.m);
                      std::iota(rows.data(), rows.data() + p.m, 0);
                      for (int64_t i = 0; i < p.k; ++i) std::swap(rows[i], rows[pivots[i] - 1]);
                      for (int64_t i = 0; i < p.m; ++i)
                        put(args.outputs[0], (((index * p.m) + rows[i]) * p.m) + i, 1.0);
                    });
}

void lu_claims(const VerifyArgs& args, int64_t index, Claims& claims) {
  const Matrix p = Matrix::of(args.outputs[0], index);
  const Matrix l = Matrix::of(args.outputs[1], index);
  const Matrix u = Matrix::of(args.outputs[2], index);
  for (const Complex& entry : p.elements)
    claims.hold(entry == 0.0 || entry == 1.0, "p is not a permutation");
  claims.has_orthonormal_columns(p, "p");
  claims.is_triangular(l, /*upper=*/false, "l");
  claims.is_triangular(u, /*upper=*/true, "u");
  for (size_t i = 0; i < l.columns; ++i) claims.hold(l(i, i) == 1.0, "the diagonal of l is not 1");
  // The limit is above sqrt(2), not 1, since LAPACK chooses complex pivots by |re| + |im| and
  // not by modulus.
  for (const Complex& entry : l.elements)
    claims.hold(std::abs(entry) < 1.5, "the pivots are not the largest");
  claims.are_close(p * (l * u), Matrix::of(args.inputs[0], index), l.norm() * u.norm(),
                   "p * l * u is not a");
}

// A running product, kept as a mantissa and an exponent so that partial products cannot overflow.
class Determinant {
 public:
  void multiply(Complex factor) {
    mantissa_ *= normalized(factor);
    mantissa_ = normalized(mantissa_);
  }

  void store(std::span<const OutputView> outputs, int64_t index) const {
    const double modulus = std::abs(mantissa_);
    if (outputs.size() == 1)
      return put(outputs[0], index, modulus == 0 ? 0 : scaled(mantissa_, exponent_));
    put(outputs[0], index, modulus == 0 ? 0 : mantissa_ / modulus);
    put(outputs[1], index, std::log(modulus) + (exponent_ * std::log(2.0)));
  }

 private:
  static Complex scaled(Complex z, int exponent) {
    return {std::ldexp(z.real(), exponent), std::ldexp(z.imag(), exponent)};
  }

  Complex normalized(Complex z) {
    const double size = std::max(std::abs(z.real()), std::abs(z.imag()));
    const int exponent = size > 0 && std::isfinite(size) ? std::ilogb(size) : 0;
    exponent_ += exponent;
    return scaled(z, -exponent);
  }

  Complex mantissa_ = 1;
  int exponent_ = 0;
};

template <bool kLog>
Specs infer_det(InputSpecs inputs, const Params& /*params*/) {
  const TensorSpec value = {inputs[0].dtype, MatrixBatch::checked_square(inputs[0]).batch};
  return kLog ? Specs{value, {real_dtype(value.dtype), value.shape}} : Specs{value};
}

void det_kernel(const KernelArgs& args) {
  const InputView& input = args.inputs[0];
  const int64_t n = input.shape[-1];
  for_each_factored(input, [&](int64_t index, const std::byte* factors, const lapack::Int* pivots) {
    Determinant product;
    for (int64_t i = 0; i < n; ++i) {
      Complex pivot;
      convert(input.dtype, factors + (i * (n + 1) * width_of(input.dtype)), DType::kComplex128,
              &pivot, 1);
      product.multiply(pivots[i] == i + 1 ? pivot : -pivot);
    }
    product.store(args.outputs, index);
  });
}

void det_reference(const KernelArgs& args) {
  for (int64_t index = 0; index < count_of(args.outputs[0]); ++index) {
    Matrix a = Matrix::of(args.inputs[0], index);
    Determinant product;
    for (size_t k = 0; k < a.rows; ++k) {
      size_t best = k;
      for (size_t i = k; i < a.rows; ++i)
        best = std::abs(a(i, k)) > std::abs(a(best, k)) ? i : best;
      for (size_t j = 0; j < a.rows; ++j) std::swap(a(k, j), a(best, j));
      product.multiply(best == k ? a(k, k) : -a(k, k));
      for (size_t i = k + 1; i < a.rows && a(k, k) != 0.0; ++i) {
        const Complex factor = a(i, k) / a(k, k);
        for (size_t j = k; j < a.rows; ++j) a(i, j) -= factor * a(k, j);
      }
    }
    product.store(args.outputs, index);
  }
}

Sample sample_det(Sampler& sampler, DType dtype) {
  const Shape shape = sample_stack(sampler, /*square=*/true);
  return {{sampler.one_in(16) ? Tensor::zeros(dtype, shape)
                              : sample_dominant(sampler, dtype, shape, /*shuffled=*/true)}};
}

}  // namespace

void add_lu_ops(OpList& list) {
  list.add({.name = "lu",
            .summary = "a = p * l * u, by partial pivoting",
            .inputs = {{"a"}},
            .outputs = {"p", "l", "u"},
            .dtypes = kLapackDTypes,
            .infer = infer_lu,
            .kernel = lu_kernel,
            .verify = verify_stack<lu_claims>,
            .sample = [](Sampler& sampler, DType dtype) -> Sample {
              return {{sampler.tensor(dtype, sample_stack(sampler, /*square=*/false))}};
            },
            .sample_invalid = sample_not_finite});
  OpRecord record = {.name = "det",
                     .summary = "The determinant",
                     .inputs = {{"a"}},
                     .dtypes = kLapackDTypes,
                     .infer = infer_det<false>,
                     .kernel = det_kernel,
                     .reference = det_reference,
                     .sample = sample_det,
                     .sample_invalid = sample_not_finite};
  list.add(OpRecord(record));
  record.name = "slogdet";
  record.summary = "The determinant's sign, and the logarithm of its modulus";
  record.outputs = {"sign", "logabsdet"};
  record.infer = infer_det<true>;
  list.add(std::move(record));
}

}  // namespace internal

Lu lu(const Tensor& a) {
  const std::vector<Tensor> outputs = internal::call_for_all("lu", {a});
  return {outputs[0], outputs[1], outputs[2]};
}

Tensor det(const Tensor& a) { return internal::call_op("det", {a}); }

Slogdet slogdet(const Tensor& a) {
  const std::vector<Tensor> outputs = internal::call_for_all("slogdet", {a});
  return {outputs[0], outputs[1]};
}

}  // namespace tensan
