#include "tensan/lapack/routines.h"

#include <cblas.h>

#include "tensan/lapack/call.h"

namespace tensan::lapack {
namespace {

using contracts::Family;
using contracts::family;
using detail::checked_call;
using detail::pick;
using detail::usable_length;

constexpr Family kGeev = family("geev");
constexpr Family kGemm = family("gemm");
constexpr Family kGeqrf = family("geqrf");
constexpr Family kGetrf = family("getrf");
constexpr Family kGetrs = family("getrs");
constexpr Family kOrgqr = family("orgqr");
constexpr Family kPotrf = family("potrf");
constexpr Family kSyevd = family("syevd");
constexpr Family kTrtrs = family("trtrs");

enum class Vectors : char { kNo = 'N', kYes = 'V' };

// Adds room for LAPACK's largest block size on both sides of a panel, and for the
// block's triangular factor.
int64_t with_room_for_blocks(int64_t least, int64_t n) {
  constexpr int64_t kBlock = 64;
  const int64_t wanted = least + (2 * kBlock * n) + (n > kBlock / 2 ? kBlock * (kBlock + 1) : 0);
  return std::min(wanted, int64_t{INT32_MAX});
}

// Gives CBLAS's gemm the signature of a LAPACKE routine, for checked_call().
template <Scalar T>
Int call_gemm(int /*layout*/, char transa, char transb, Int m, Int n, Int k, T alpha, const T* a,
              Int lda, const T* b, Int ldb, T beta, T* c, Int ldc) {
  const auto op = [](char letter) { return letter == 'N' ? CblasNoTrans : CblasTrans; };
  const auto routine = pick<T>(cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm);
  if constexpr (kIsComplex<T>) {
    routine(CblasColMajor, op(transa), op(transb), m, n, k, &alpha, a, lda, b, ldb, &beta, c, ldc);
  } else {
    routine(CblasColMajor, op(transa), op(transb), m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
  }
  return 0;
}

}  // namespace

template <Scalar T>
ScratchLengths Routines<T>::qr_scratch(int64_t columns) {
  return {with_room_for_blocks(columns, columns)};
}

template <Scalar T>
ScratchLengths Routines<T>::syevd_scratch(int64_t n) {
  detail::Sizes call(kSyevd, detail::kPrecision<T>);
  call["jobz"] = 'V';
  call["uplo"] = 'L';
  call["n"] = n;
  call.choose_least({"lda", "lwork", "lrwork", "liwork"});
  return {with_room_for_blocks(call["lwork"], n), call["lrwork"], call["liwork"]};
}

template <Scalar T>
ScratchLengths Routines<T>::geev_scratch(int64_t n) {
  detail::Sizes call(kGeev, detail::kPrecision<T>);
  call["jobvl"] = 'N';
  call["jobvr"] = 'V';
  call["n"] = n;
  call.choose_least({"lda", "ldvl", "ldvr", "lwork"});
  return {with_room_for_blocks(call["lwork"], n), kIsComplex<T> ? call.least("rwork") : 0};
}

template <Scalar T>
void Routines<T>::gemm(Op transa, Op transb, int64_t m, int64_t n, int64_t k, T alpha,
                       std::span<const T> a, int64_t lda, std::span<const T> b, int64_t ldb, T beta,
                       std::span<T> c, int64_t ldc) {
  checked_call<kGemm, T>(call_gemm<T>, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c,
                         ldc);
}

template <Scalar T>
Int Routines<T>::getrf(int64_t m, int64_t n, std::span<T> a, std::span<Int> ipiv) {
  return checked_call<kGetrf, T>(
      pick<T>(LAPACKE_sgetrf_work, LAPACKE_dgetrf_work, LAPACKE_cgetrf_work, LAPACKE_zgetrf_work),
      m, n, a, m, ipiv);
}

template <Scalar T>
Int Routines<T>::potrf(Triangle uplo, int64_t n, std::span<T> a) {
  return checked_call<kPotrf, T>(
      pick<T>(LAPACKE_spotrf_work, LAPACKE_dpotrf_work, LAPACKE_cpotrf_work, LAPACKE_zpotrf_work),
      uplo, n, a, n);
}

template <Scalar T>
Int Routines<T>::trtrs(Triangle uplo, Op trans, Diagonal diag, int64_t n, int64_t nrhs,
                       std::span<const T> a, std::span<T> b) {
  return checked_call<kTrtrs, T>(
      pick<T>(LAPACKE_strtrs_work, LAPACKE_dtrtrs_work, LAPACKE_ctrtrs_work, LAPACKE_ztrtrs_work),
      uplo, trans, diag, n, nrhs, a, n, b, n);
}

template <Scalar T>
void Routines<T>::getrs(Op trans, int64_t n, int64_t nrhs, std::span<const T> a,
                        std::span<const Int> ipiv, std::span<T> b) {
  checked_call<kGetrs, T>(
      pick<T>(LAPACKE_sgetrs_work, LAPACKE_dgetrs_work, LAPACKE_cgetrs_work, LAPACKE_zgetrs_work),
      trans, n, nrhs, a, n, ipiv, b, n);
}

template <Scalar T>
void Routines<T>::geqrf(int64_t m, int64_t n, std::span<T> a, std::span<T> tau, std::span<T> work) {
  checked_call<kGeqrf, T>(
      pick<T>(LAPACKE_sgeqrf_work, LAPACKE_dgeqrf_work, LAPACKE_cgeqrf_work, LAPACKE_zgeqrf_work),
      m, n, a, m, tau, work, usable_length(work));
}

template <Scalar T>
void Routines<T>::orgqr(int64_t m, int64_t n, int64_t k, std::span<T> a, std::span<const T> tau,
                        std::span<T> work) {
  checked_call<kOrgqr, T>(
      pick<T>(LAPACKE_sorgqr_work, LAPACKE_dorgqr_work, LAPACKE_cungqr_work, LAPACKE_zungqr_work),
      m, n, k, a, m, tau, work, usable_length(work));
}

template <Scalar T>
void Routines<T>::syevd(Triangle uplo, int64_t n, std::span<T> a, std::span<R> w, std::span<T> work,
                        std::span<R> rwork, std::span<Int> iwork) {
  const auto call = [&](auto... complex_only) {
    return checked_call<kSyevd, T>(
        pick<T>(LAPACKE_ssyevd_work, LAPACKE_dsyevd_work, LAPACKE_cheevd_work, LAPACKE_zheevd_work),
        Vectors::kYes, uplo, n, a, n, w, work, usable_length(work), complex_only..., iwork,
        usable_length(iwork));
  };
  Int info = 0;
  if constexpr (kIsComplex<T>) {
    info = call(rwork, usable_length(rwork));
  } else {
    info = call();
  }
  detail::expect_convergence(kSyevd, detail::kPrecision<T>, info);
}

template <Scalar T>
void Routines<T>::geev(int64_t n, std::span<T> a, std::span<T> w, std::span<T> wi, std::span<T> vr,
                       std::span<T> work, std::span<R> rwork) {
  const auto call = [&](auto... rest) {
    return checked_call<kGeev, T>(
        pick<T>(LAPACKE_sgeev_work, LAPACKE_dgeev_work, LAPACKE_cgeev_work, LAPACKE_zgeev_work),
        Vectors::kNo, Vectors::kYes, n, a, n, w, rest...);
  };
  const std::span<T> no_vl = vr.first(0);
  Int info = 0;
  if constexpr (kIsComplex<T>) {
    info = call(no_vl, int64_t{1}, vr, n, work, usable_length(work), rwork);
  } else {
    info = call(wi, no_vl, int64_t{1}, vr, n, work, usable_length(work));
  }
  detail::expect_convergence(kGeev, detail::kPrecision<T>, info);
}

template struct Routines<float>;
template struct Routines<double>;
template struct Routines<std::complex<float>>;
template struct Routines<std::complex<double>>;

}  // namespace tensan::lapack
