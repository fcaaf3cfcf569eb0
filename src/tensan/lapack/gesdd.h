// The singular value decomposition of a column-major matrix. The arguments are LAPACK's, with a
// span for each array; the length of `work` stands for `lwork`.
//
// An illegal argument or a short array is an Error before the call. So is a failure to converge,
// after it. The matrix must be finite: LAPACK may never return otherwise.
#pragma once

#include <complex>
#include <cstdint>
#include <span>

#include "tensan/lapack/types.h"

namespace tensan::lapack {

// Lengths in elements.
struct GesddScratch {
  int64_t work;   // The optimal length, not the minimum.
  int64_t rwork;  // 0 for real types.
  int64_t iwork;
};

// Throws Error if the problem is too large for LAPACK's integers.
template <Scalar T>
GesddScratch gesdd_scratch(Job job, int64_t m, int64_t n);

void gesdd(Job job, int64_t m, int64_t n, std::span<float> a, int64_t lda, std::span<float> s,
           std::span<float> u, int64_t ldu, std::span<float> vt, int64_t ldvt,
           std::span<float> work, std::span<Int> iwork);

void gesdd(Job job, int64_t m, int64_t n, std::span<double> a, int64_t lda, std::span<double> s,
           std::span<double> u, int64_t ldu, std::span<double> vt, int64_t ldvt,
           std::span<double> work, std::span<Int> iwork);

void gesdd(Job job, int64_t m, int64_t n, std::span<std::complex<float>> a, int64_t lda,
           std::span<float> s, std::span<std::complex<float>> u, int64_t ldu,
           std::span<std::complex<float>> vt, int64_t ldvt, std::span<std::complex<float>> work,
           std::span<float> rwork, std::span<Int> iwork);

void gesdd(Job job, int64_t m, int64_t n, std::span<std::complex<double>> a, int64_t lda,
           std::span<double> s, std::span<std::complex<double>> u, int64_t ldu,
           std::span<std::complex<double>> vt, int64_t ldvt, std::span<std::complex<double>> work,
           std::span<double> rwork, std::span<Int> iwork);

}  // namespace tensan::lapack
