// What the typed calls make of LAPACK's answers, and the scratch space that they ask for.

#include "tensan/lapack/call.h"

#include <vector>

#include "tensan/lapack/gesdd.h"
#include "tensan/lapack/routines.h"
#include "tests/support/errors.h"

namespace {

// If not 0, the three iterative routines below give this `info`. No input makes every LAPACK do so.
constinit int forced_info = 0;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): the linker's names.
#define FORCE_INFO(routine, parameters, ...)                                              \
  extern "C" decltype(LAPACKE_##routine##_work) __real_LAPACKE_##routine##_work;          \
  extern "C" int __wrap_LAPACKE_##routine##_work parameters {                             \
    return forced_info != 0 ? forced_info : __real_LAPACKE_##routine##_work(__VA_ARGS__); \
  }
FORCE_INFO(dsyevd,
           (int layout, char job, char uplo, int n, double* a, int lda, double* w, double* work,
            int lwork, int* iwork, int liwork),
           layout, job, uplo, n, a, lda, w, work, lwork, iwork, liwork)
FORCE_INFO(dgeev,
           (int layout, char left, char right, int n, double* a, int lda, double* wr, double* wi,
            double* vl, int ldvl, double* vr, int ldvr, double* work, int lwork),
           layout, left, right, n, a, lda, wr, wi, vl, ldvl, vr, ldvr, work, lwork)
FORCE_INFO(dgesdd,
           (int layout, char job, int m, int n, double* a, int lda, double* s, double* u, int ldu,
            double* vt, int ldvt, double* work, int lwork, int* iwork),
           layout, job, m, n, a, lda, s, u, ldu, vt, ldvt, work, lwork, iwork)
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

namespace tensan::lapack {
namespace {

using Doubles = Routines<double>;
using test::message_of;

TEST(Info, BecomesAnErrorThatNamesTheRoutine) {
  std::array<std::array<double, 64>, 5> arrays = {};
  std::array<Int, 8> iwork = {};
  const auto messages = [&](int info) {
    forced_info = info;
    const std::vector result = {
        message_of([&] {
          Doubles::syevd(Triangle::kLower, 1, arrays[0], arrays[1], arrays[2], {}, iwork);
        }),
        message_of(
            [&] { Doubles::geev(1, arrays[0], arrays[1], arrays[2], arrays[3], arrays[4], {}); }),
        message_of([&] {
          gesdd(Job::kSome, 1, 1, arrays[0], 1, arrays[1], arrays[2], 1, arrays[3], 1, arrays[4],
                iwork);
        })};
    forced_info = 0;
    return result;
  };
  using Texts = std::vector<std::string>;
  EXPECT_EQ(messages(0), Texts(3, "(nothing was thrown)"));
  EXPECT_EQ(messages(1),
            (Texts{"dsyevd did not converge (info=1)", "dgeev did not converge (info=1)",
                   "dgesdd did not converge (info=1)"}));
  EXPECT_EQ(messages(-5), (Texts{"dsyevd refused the value of argument 4",
                                 "dgeev refused the value of argument 4",
                                 "dgesdd refused the value of argument 4"}));
}

TEST(Query, TakesEveryLengthThatFitsAndNoOther) {
  EXPECT_EQ(length_from_query(0.0), 0);
  EXPECT_EQ(length_from_query(2.25), 3);
  EXPECT_EQ(length_from_query(0x1p24F - 1), (1 << 24) - 1);
  EXPECT_EQ(length_from_query(0x1p24F), (1 << 24) + 2);  // 2^24 + 1 rounds down to it.
  EXPECT_EQ(length_from_query(double{INT32_MAX}), INT32_MAX);
  EXPECT_ERROR(length_from_query(std::nan("")), "returned nan");
  EXPECT_ERROR(length_from_query(-1.0), "returned -1");
}

TEST(Sizes, MayReachTheLargestInteger) {
  detail::Sizes call(contracts::family("getrf"), contracts::Precision::kFloat);
  call["m"] = 1;
  call["n"] = INT32_MAX;
  call.choose_least({"lda"});
  EXPECT_EQ(call.describe(), "sgetrf with m=1 n=2147483647 lda=1");
  ++call["n"];
  EXPECT_ERROR(call.choose_least({"lda"}), "sgetrf argument 2 (n) is 2147483648, which overflows");
  EXPECT_EQ(Doubles::qr_scratch(INT32_MAX / 2).work, INT32_MAX);
}

// With less than LAPACK asks for, a routine is right but slow.
TEST(Scratch, IsEnoughForTheBlockedAlgorithms) {
  constexpr int kLayout = LAPACK_COL_MAJOR;
  double x = 0;
  Int integer = 0;
  double wanted = 0;
  const auto answer = [&](Int info) { return info == 0 ? length_from_query(wanted) : INT64_MAX; };
  for (const Int n : {33, 200, 1000}) {
    SCOPED_TRACE(n);
    EXPECT_GE(Doubles::qr_scratch(n).work,
              answer(LAPACKE_dgeqrf_work(kLayout, n, n, &x, n, &x, &wanted, -1)));
    EXPECT_GE(
        Doubles::syevd_scratch(n).work,
        answer(LAPACKE_dsyevd_work(kLayout, 'V', 'L', n, &x, n, &x, &wanted, -1, &integer, -1)));
    EXPECT_GE(
        Doubles::geev_scratch(n).work,
        answer(LAPACKE_dgeev_work(kLayout, 'N', 'V', n, &x, n, &x, &x, &x, 1, &x, n, &wanted, -1)));
  }
  for (const auto& [m, n] : {std::pair(1, 1), {3, 200}, {200, 3}, {200, 200}}) {
    const GesddScratch scratch = gesdd_scratch<double>(Job::kNone, m, n);
    EXPECT_EQ(scratch.work, answer(LAPACKE_dgesdd_work(kLayout, 'N', m, n, &x, m, &x, &x, m, &x, n,
                                                       &wanted, -1, &integer)));
    EXPECT_EQ(scratch.rwork, 0);
  }
}

}  // namespace
}  // namespace tensan::lapack
