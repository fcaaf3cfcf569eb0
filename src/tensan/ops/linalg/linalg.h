// Linear algebra over the last two axes, as in numpy.linalg. Decomposing a matrix that has NaN or
// infinity, or inverting a singular one, is an Error, thrown when the result is waited for.
#pragma once

#include <cstdint>
#include <optional>

#include "tensan/tensor/tensor.h"

namespace tensan {

Tensor matmul(const Tensor& x1, const Tensor& x2);

// a = u * diag(s) * vh, with `s` real and descending.
struct Svd {
  Tensor u;
  Tensor s;
  Tensor vh;
};
Svd svd(const Tensor& a, bool full_matrices = true);

// The singular values alone: svd with compute_uv=false.
Tensor svdvals(const Tensor& a);

// Under kR, `q` is undefined.
enum class QrMode : uint8_t { kReduced, kComplete, kR };
struct Qr {
  Tensor q;
  Tensor r;
};
Qr qr(const Tensor& a, QrMode mode = QrMode::kReduced);

// Reads only the triangle that it returns.
Tensor cholesky(const Tensor& a, bool upper = false);

// a = p * l * u, with ones on the diagonal of `l`.
struct Lu {
  Tensor p;
  Tensor l;
  Tensor u;
};
Lu lu(const Tensor& a);

// Solves a * x = b. `b` is a stack of matrices, one vector, or one vector for each matrix of `a`.
Tensor solve(const Tensor& a, const Tensor& b);

// As solve, but reads only one triangle of `a`. If `left` is false, solves x * a = b.
Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left = true,
                        bool unitriangular = false);

Tensor inv(const Tensor& a);
Tensor det(const Tensor& a);

// det = sign * exp(logabsdet).
struct Slogdet {
  Tensor sign;
  Tensor logabsdet;
};
Slogdet slogdet(const Tensor& a);

// Column i of `vectors` has length 1, and belongs to values[i].
struct Eigenpairs {
  Tensor values;
  Tensor vectors;
};

// For a Hermitian matrix, of which only one triangle is read. The values are real and ascending.
Eigenpairs eigh(const Tensor& a, bool upper = false);

// Both results are always complex.
Eigenpairs eig(const Tensor& a);

struct Lstsq {
  Tensor x;
  Tensor residuals;  // Squared, for each column of `b`. Empty unless `a` is tall.
  Tensor rank;
  Tensor s;
};

// Singular values up to `rcond` times the largest count as zero. By default `rcond` is the dtype's
// epsilon times the longer side.
Lstsq lstsq(const Tensor& a, const Tensor& b, std::optional<double> rcond = {});
Tensor pinv(const Tensor& a, double rcond = 1e-15);

}  // namespace tensan
