// The contracts' least workspace lengths are LAPACK's own: it takes them, and refuses one less.

#include <gtest/gtest.h>

#include <vector>

#include "tensan/lapack/call.h"

namespace tensan::lapack {
namespace {

using contracts::family;
using contracts::Precision;
using detail::Sizes;

// `run` calls the routine with the call's lengths, and returns its `info`.
template <class Run>
void expect_least(Sizes call, std::initializer_list<std::string_view> lengths, const Run& run) {
  call["lda"] = call.least("lda");
  call.choose_least(lengths);
  SCOPED_TRACE(call.describe());
  const auto run_with = [&](Sizes values) {
    return run([&](std::string_view name) { return static_cast<Int>(values[name]); });
  };
  EXPECT_EQ(run_with(call), 0);
  for (const std::string_view name : lengths) {
    Sizes shorter = call;
    --shorter[name];
    EXPECT_LT(run_with(shorter), 0) << name;
  }
}

TEST(Contracts, HaveLapacksLeastWorkspaces) {
  for (const Int n : {1, 2, 7}) {
    std::vector<double> x(6000);
    std::vector<std::complex<double>> z(6000);
    std::vector<Int> iwork(100);
    const auto call = [&](const contracts::Family& entry, Precision precision,
                          std::initializer_list<std::pair<const char*, int>> values) {
      Sizes result(entry, precision);
      result["n"] = n;
      for (const auto& [name, value] : values) result[name] = value;
      return result;
    };
    constexpr int kLayout = LAPACK_COL_MAJOR;
    for (const char job : {'N', 'V'}) {
      expect_least(call(family("syevd"), Precision::kDouble, {{"jobz", job}, {"uplo", 'L'}}),
                   {"lwork", "liwork"}, [&](auto v) {
                     return LAPACKE_dsyevd_work(kLayout, job, 'L', n, &x[0], n, &x[1000], &x[2000],
                                                v("lwork"), iwork.data(), v("liwork"));
                   });
      expect_least(call(family("syevd"), Precision::kComplexDouble, {{"jobz", job}, {"uplo", 'L'}}),
                   {"lwork", "lrwork", "liwork"}, [&](auto v) {
                     return LAPACKE_zheevd_work(kLayout, job, 'L', n, &z[0], n, &x[1000], &z[2000],
                                                v("lwork"), &x[2000], v("lrwork"), iwork.data(),
                                                v("liwork"));
                   });
      expect_least(call(family("geev"), Precision::kDouble,
                        {{"jobvl", 'N'}, {"jobvr", job}, {"ldvl", 1}, {"ldvr", n + 1}}),
                   {"lwork", "ldvr"}, [&](auto v) {
                     return LAPACKE_dgeev_work(kLayout, 'N', job, n, &x[0], n, &x[1000], &x[1500],
                                               &x[3000], 1, &x[4000], v("ldvr"), &x[2000],
                                               v("lwork"));
                   });
      expect_least(call(family("geev"), Precision::kComplexDouble,
                        {{"jobvl", 'N'}, {"jobvr", job}, {"ldvl", 1}, {"ldvr", n + 1}}),
                   {"lwork"}, [&](auto v) {
                     return LAPACKE_zgeev_work(kLayout, 'N', job, n, &z[0], n, &z[1000], &z[3000],
                                               1, &z[4000], v("ldvr"), &z[2000], v("lwork"),
                                               &x[2000]);
                   });
    }
    expect_least(call(family("geqrf"), Precision::kDouble, {{"m", 9}}), {"lwork", "lda"},
                 [&](auto v) {
                   return LAPACKE_dgeqrf_work(kLayout, 9, n, &x[0], v("lda"), &x[1000], &x[2000],
                                              v("lwork"));
                 });
    expect_least(call(family("orgqr"), Precision::kDouble, {{"m", 9}, {"k", 1}}), {"lwork", "lda"},
                 [&](auto v) {
                   return LAPACKE_dorgqr_work(kLayout, 9, n, 1, &x[0], v("lda"), &x[1000], &x[2000],
                                              v("lwork"));
                 });
  }
}

}  // namespace
}  // namespace tensan::lapack
