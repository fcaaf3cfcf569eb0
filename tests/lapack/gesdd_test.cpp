#include "tensan/lapack/gesdd.h"

#include <algorithm>
#include <map>
#include <vector>

#include "tensan/base/random.h"
#include "tensan/lapack/call.h"
#include "tests/support/errors.h"

// Replaces LAPACK's error handler, which prints, and in some builds ends the process with status 0.
extern "C" void xerbla_(const char* /*routine*/, const int* /*argument*/, int /*length*/) {}

namespace tensan::lapack {
namespace {

constexpr std::array kJobs = {Job::kAll, Job::kSome, Job::kOverwrite, Job::kNone};

// One call, with every argument at the least that the contract allows. Behind each array lies a
// guard of sentinels.
template <Scalar T>
class TightCall {
 public:
  TightCall(Job job, int64_t m, int64_t n)
      : job_(job), call_(contracts::family("gesdd"), detail::kPrecision<T>) {
    call_["jobz"] = static_cast<unsigned char>(job);
    call_["m"] = m;
    call_["n"] = n;
    call_.choose_least({"lda", "ldu", "ldvt", "lwork"});
    for (const char* name : {"a", "s", "u", "vt", "work", "rwork", "iwork"})
      call_[name] = call_.least(name);
  }

  int64_t& operator[](std::string_view name) { return call_[name]; }

  // Through the typed call.
  void run() {
    with_arguments([&](auto m, auto n, auto a, auto lda, auto s, auto u, auto ldu, auto vt,
                       auto ldvt, auto work, auto /*lwork*/, auto... scratch) {
      gesdd(job_, m, n, a, lda, s, u, ldu, vt, ldvt, work, scratch...);
    });
  }

  // Straight into LAPACK. Returns the position of the argument that it refuses, or 0.
  int refused_by_lapack() {
    return with_arguments([&](auto... arguments) {
      const auto routines = std::make_tuple(LAPACKE_sgesdd_work, LAPACKE_dgesdd_work,
                                            LAPACKE_cgesdd_work, LAPACKE_zgesdd_work);
      constexpr size_t kIndex = (kIsComplex<T> ? 2 : 0) + (sizeof(Real<T>) / 8);
      const int info = std::get<kIndex>(routines)(LAPACK_COL_MAJOR, static_cast<char>(job_),
                                                  detail::lower(arguments)...);
      return info < 0 ? -info - 1 : 0;
    });
  }

  std::string first_damaged_guard() const {
    for (const auto& [name, bytes] : arrays_) {
      if (std::count(bytes.end() - kGuardBytes, bytes.end(), kSentinel) != kGuardBytes) return name;
    }
    return "none";
  }

 private:
  static constexpr int kGuardBytes = 8192;
  static constexpr char kSentinel = 0x5a;

  int64_t value(std::string_view name) { return call_[name]; }

  template <class E>
  std::span<E> array(const std::string& name) {
    const auto length = static_cast<size_t>(value(name));
    arrays_[name].assign((length * sizeof(E)) + kGuardBytes, kSentinel);
    return {reinterpret_cast<E*>(arrays_[name].data()), length};
  }

  template <class Function>
  auto with_arguments(const Function& function) {
    const std::span<T> a = array<T>("a");
    internal::Random random(1);
    for (T& element : a) element = static_cast<Real<T>>(random.signed_unit());
    const auto call = [&](auto... scratch) {
      return function(value("m"), value("n"), a, value("lda"), array<Real<T>>("s"), array<T>("u"),
                      value("ldu"), array<T>("vt"), value("ldvt"), array<T>("work"), value("lwork"),
                      scratch...);
    };
    if constexpr (kIsComplex<T>) {
      return call(array<Real<T>>("rwork"), array<Int>("iwork"));
    } else {
      return call(array<Int>("iwork"));
    }
  }

  Job job_;
  detail::Sizes call_;
  std::map<std::string, std::vector<char>> arrays_;
};

// Either side of each aspect ratio and size at which the algorithm changes.
template <class Function>
void for_each_problem(const Function& function) {
  for (const Job job : kJobs) {
    for (const int64_t k : {1, 2, 9, 25, 26, 36}) {
      for (const int64_t other : {k, (5 * k / 3) - 1, 5 * k / 3, (11 * k / 6) - 1, 11 * k / 6,
                                  (17 * k / 9) - 1, 17 * k / 9, 4 * k, 40 + k}) {
        if (other < k) continue;
        SCOPED_TRACE(testing::Message() << static_cast<char>(job) << " " << k << " " << other);
        function(job, k, other);
        function(job, other, k);
      }
    }
  }
}

template <class T>
class Gesdd : public testing::Test {};
using Scalars = testing::Types<float, double, std::complex<float>, std::complex<double>>;
TYPED_TEST_SUITE(Gesdd, Scalars, );

TYPED_TEST(Gesdd, LapackStaysInsideTheContractsExtents) {
  for_each_problem([](Job job, int64_t m, int64_t n) {
    for (const bool fastest : {false, true}) {
      TightCall<TypeParam> call(job, m, n);
      if (fastest) call["work"] = gesdd_scratch<TypeParam>(job, m, n).work;
      call.run();
      ASSERT_EQ(call.first_damaged_guard(), "none");
    }
  });
}

TYPED_TEST(Gesdd, TheContractsMinimaAreLapacksOwn) {
  for_each_problem([](Job job, int64_t m, int64_t n) {
    for (const auto& [name, position] :
         {std::pair("lda", 5), {"ldu", 8}, {"ldvt", 10}, {"lwork", 12}}) {
      TightCall<TypeParam> call(job, m, n);
      --call[name];
      ASSERT_EQ(call.refused_by_lapack(), position) << name;
    }
  });
}

TYPED_TEST(Gesdd, AnyArrayOneShortIsAnErrorBeforeTheCall) {
  for (const std::string name : {"a", "s", "u", "vt", "work", "rwork", "iwork"}) {
    if (name == "rwork" && !kIsComplex<TypeParam>) continue;
    TightCall<TypeParam> call(Job::kSome, 7, 5);
    --call[name];
    EXPECT_ERROR(call.run(), name == "work" ? "(lwork) must be at least" : "(" + name + ") needs");
  }
}

TYPED_TEST(Gesdd, AnEmptyMatrixNeedsNoArrays) {
  for (const Job job : kJobs) {
    for (const auto& [m, n] : {std::pair(0, 0), {0, 3}, {3, 0}}) {
      TightCall<TypeParam> call(job, m, n);
      call.run();
      EXPECT_EQ(call.first_damaged_guard(), "none");
    }
  }
}

TEST(GesddErrors, NameTheArgumentAndTheLikelyCause) {
  TightCall<std::complex<double>> call(Job::kSome, 30, 30);
  call["rwork"] /= 2;
  EXPECT_ERROR(call.run(),
               "zgesdd argument 13 (rwork) needs 4650 doubles (37200 bytes); 18600 bytes are "
               "available\n  called with jobz='S' m=30 n=30");
  EXPECT_ERROR(call.run(), "exactly 4650 4-byte elements; is the element type wrong?");
  call["lda"] = 29;
  EXPECT_ERROR(call.run(), "zgesdd argument 5 (lda) must be at least 30, got 29");
  call["m"] = int64_t{1} << 32;
  EXPECT_ERROR(call.run(), "(m) is 4294967296, which overflows");
  EXPECT_ERROR(gesdd_scratch<float>(static_cast<Job>('X'), 1, 1), "one of the letters ASON");
  EXPECT_ERROR(gesdd_scratch<float>(Job::kAll, -1, 1), "(m) must be at least 0");
}

TEST(Query, IsRoundedUpAndNarrowedWithACheck) {
  EXPECT_EQ(length_from_query(1000.0F), 1000);
  EXPECT_EQ(length_from_query(16777217.0), 16777217);
  for (const int64_t truth : {16777217, 33554434, 1000000001}) {
    EXPECT_GE(length_from_query(static_cast<float>(truth)), truth);
  }
  EXPECT_ERROR(length_from_query(0x1p31), "overflows");
  EXPECT_ERROR(length_from_query(-5.0F), "returned -5");
}

TEST(Query, IsNeverBelowTheMinimumEvenWhereLapacksWraps) {
  for (const int64_t n : {2895, 4097, 20000, 26753}) {
    EXPECT_GE(gesdd_scratch<float>(Job::kSome, n, n).work, (3 * n * n) + (7 * n));
  }
  EXPECT_ERROR(gesdd_scratch<double>(Job::kSome, 27000, 27000),
               "(lwork) must be at least 2187189000, which overflows");
  EXPECT_ERROR(gesdd_scratch<std::complex<double>>(Job::kSome, 21000, 21000), "(rwork) needs");
  EXPECT_ERROR(gesdd_scratch<float>(Job::kAll, INT64_MAX, INT64_MAX), "overflows");
}

}  // namespace
}  // namespace tensan::lapack
