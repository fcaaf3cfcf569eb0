// The typed calls behind the operators, in the manner of gesdd.h. Matrices are column-major, and
// contiguous except in gemm. No dimension may be 0.
#pragma once

#include <cstdint>
#include <span>

#include "tensan/lapack/types.h"

namespace tensan::lapack {

enum class Op : char { kNone = 'N', kTranspose = 'T' };
enum class Triangle : char { kUpper = 'U', kLower = 'L' };
enum class Diagonal : char { kStored = 'N', kUnit = 'U' };

// Workspace lengths in elements, with room for the blocked algorithms. They are computed here,
// exactly, because LAPACK's workspace queries round and can wrap. The *_scratch functions throw
// Error if a length overflows LAPACK's integers.
struct ScratchLengths {
  int64_t work;
  int64_t rwork = 0;
  int64_t iwork = 0;
};

template <Scalar T>
struct Routines {
  using R = Real<T>;

  static ScratchLengths qr_scratch(int64_t columns);
  static ScratchLengths syevd_scratch(int64_t n);
  static ScratchLengths geev_scratch(int64_t n);

  static void gemm(Op transa, Op transb, int64_t m, int64_t n, int64_t k, T alpha,
                   std::span<const T> a, int64_t lda, std::span<const T> b, int64_t ldb, T beta,
                   std::span<T> c, int64_t ldc);

  // These three return 0, or else the position, from 1, of the first pivot that is zero or, for
  // potrf, not positive.
  static Int getrf(int64_t m, int64_t n, std::span<T> a, std::span<Int> ipiv);
  static Int potrf(Triangle uplo, int64_t n, std::span<T> a);
  static Int trtrs(Triangle uplo, Op trans, Diagonal diag, int64_t n, int64_t nrhs,
                   std::span<const T> a, std::span<T> b);

  static void getrs(Op trans, int64_t n, int64_t nrhs, std::span<const T> a,
                    std::span<const Int> ipiv, std::span<T> b);

  static void geqrf(int64_t m, int64_t n, std::span<T> a, std::span<T> tau, std::span<T> work);
  static void orgqr(int64_t m, int64_t n, int64_t k, std::span<T> a, std::span<const T> tau,
                    std::span<T> work);

  // These two compute eigenvectors too, and throw Error if they do not converge.
  static void syevd(Triangle uplo, int64_t n, std::span<T> a, std::span<R> w, std::span<T> work,
                    std::span<R> rwork, std::span<Int> iwork);

  // `wi` is for real types only, and `rwork` for complex ones.
  static void geev(int64_t n, std::span<T> a, std::span<T> w, std::span<T> wi, std::span<T> vr,
                   std::span<T> work, std::span<R> rwork);
};

}  // namespace tensan::lapack
