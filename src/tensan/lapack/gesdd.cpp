#include "tensan/lapack/gesdd.h"

#include "tensan/lapack/call.h"

namespace tensan::lapack {
namespace {

using detail::lower;

constexpr contracts::Family kGesdd = contracts::family("gesdd");

template <Scalar T>
constexpr auto routine() {
  return detail::pick<T>(LAPACKE_sgesdd_work, LAPACKE_dgesdd_work, LAPACKE_cgesdd_work,
                         LAPACKE_zgesdd_work);
}

template <Scalar T>
Real<T> query(Job job, Int m, Int n) {
  const Int ld = std::max({1, m, n});
  T answer = {};
  T matrix = {};
  Real<T> real = {};
  Int integer = 0;
  const auto ask = [&](auto*... scratch) {
    const detail::LibraryScope scope;
    routine<T>()(LAPACK_COL_MAJOR, lower(job), m, n, &matrix, ld, &real, &matrix, ld, &matrix, ld,
                 &answer, -1, scratch...);
  };
  if constexpr (kIsComplex<T>) {
    ask(&real, &integer);
  } else {
    ask(&integer);
  }
  return std::real(answer);
}

template <Scalar T, class... Scratch>
void call(Job job, int64_t m, int64_t n, std::span<T> a, int64_t lda, std::span<Real<T>> s,
          std::span<T> u, int64_t ldu, std::span<T> vt, int64_t ldvt, std::span<T> work,
          Scratch... scratch) {
  const Int info =
      detail::checked_call<kGesdd, T>(routine<T>(), job, m, n, a, lda, s, u, ldu, vt, ldvt, work,
                                      detail::usable_length(work), scratch...);
  detail::expect_convergence(kGesdd, detail::kPrecision<T>, info);
}

}  // namespace

template <Scalar T>
GesddScratch gesdd_scratch(Job job, int64_t m, int64_t n) {
  detail::Sizes smallest(kGesdd, detail::kPrecision<T>);
  smallest["jobz"] = detail::value_of(job).count;
  smallest["m"] = m;
  smallest["n"] = n;
  smallest.choose_least({"lda", "ldu", "ldvt", "lwork"});

  // LAPACK computes the query's answer in 32 bits, which wraps near the limit. In that case,
  // use the minimum.
  int64_t work = smallest["lwork"];
  const Real<T> answer = query<T>(job, lower(m), lower(n));
  if (answer > 0 && answer < static_cast<Real<T>>(0x1p31 - 256)) {
    work = std::max(work, length_from_query(answer));
  }
  return {.work = work,
          .rwork = kIsComplex<T> ? smallest.least("rwork") : 0,
          .iwork = smallest.least("iwork")};
}

template GesddScratch gesdd_scratch<float>(Job, int64_t, int64_t);
template GesddScratch gesdd_scratch<double>(Job, int64_t, int64_t);
template GesddScratch gesdd_scratch<std::complex<float>>(Job, int64_t, int64_t);
template GesddScratch gesdd_scratch<std::complex<double>>(Job, int64_t, int64_t);

void gesdd(Job job, int64_t m, int64_t n, std::span<float> a, int64_t lda, std::span<float> s,
           std::span<float> u, int64_t ldu, std::span<float> vt, int64_t ldvt,
           std::span<float> work, std::span<Int> iwork) {
  call(job, m, n, a, lda, s, u, ldu, vt, ldvt, work, iwork);
}

void gesdd(Job job, int64_t m, int64_t n, std::span<double> a, int64_t lda, std::span<double> s,
           std::span<double> u, int64_t ldu, std::span<double> vt, int64_t ldvt,
           std::span<double> work, std::span<Int> iwork) {
  call(job, m, n, a, lda, s, u, ldu, vt, ldvt, work, iwork);
}

void gesdd(Job job, int64_t m, int64_t n, std::span<std::complex<float>> a, int64_t lda,
           std::span<float> s, std::span<std::complex<float>> u, int64_t ldu,
           std::span<std::complex<float>> vt, int64_t ldvt, std::span<std::complex<float>> work,
           std::span<float> rwork, std::span<Int> iwork) {
  call(job, m, n, a, lda, s, u, ldu, vt, ldvt, work, rwork, iwork);
}

void gesdd(Job job, int64_t m, int64_t n, std::span<std::complex<double>> a, int64_t lda,
           std::span<double> s, std::span<std::complex<double>> u, int64_t ldu,
           std::span<std::complex<double>> vt, int64_t ldvt, std::span<std::complex<double>> work,
           std::span<double> rwork, std::span<Int> iwork) {
  call(job, m, n, a, lda, s, u, ldu, vt, ldvt, work, rwork, iwork);
}

}  // namespace tensan::lapack
