#include "tensan/checker/core/routine_names.h"

#include <gtest/gtest.h>

#include <cctype>

namespace tensan::checker {
namespace {

TEST(RoutineNames, DropEveryDecoration) {
  for (const char* symbol :
       {"dgemm_", "dgemm_64_", "scipy_dgemm_", "cblas_dgemm", "cblas_dgemm_64",
        "scipy_cblas_dgemm64_", "lapacke_dgemm_work", "lapacke_dgemm_work64_"}) {
    EXPECT_EQ(routine_of(symbol).routine, "dgemm") << symbol;
    EXPECT_FALSE(routine_of(symbol).is_bare) << symbol;
  }
  for (const char* symbol : {"dgemm", "dgemm_64"}) {
    EXPECT_EQ(routine_of(symbol).routine, "dgemm") << symbol;
    EXPECT_TRUE(routine_of(symbol).is_bare) << symbol;
  }
}

TEST(RoutineNames, KeepEndingsThatAreDecorationsOnlyInC) {
  EXPECT_EQ(routine_of("dlaq64_").routine, "dlaq64");
  EXPECT_EQ(routine_of("dsum_work_").routine, "dsum_work");
}

TEST(RoutineNames, AreOnlyThoseThatMayTakeArrays) {
  for (const char* name :
       {"sdot", "ddot", "cdotu", "zdotu", "idamax", "hgemm", "mkl_domatadd", "mkl_simatcopy"}) {
    EXPECT_EQ(routine_of(name).routine, name);
  }
  EXPECT_EQ(routine_of("cblas_hscal").routine, "hscal");
  for (const char* symbol : {"malloc", "xerbla_", "ilaenv_", "disnan_", "lapacke_get_nancheck",
                             "mkl_free", "format", "dot_", "s_", ""}) {
    EXPECT_EQ(routine_of(symbol).routine, "") << symbol;
  }
}

TEST(RoutineNames, LowerCaseChangesOnlyCapitals) {
  for (int code = 0; code < 256; ++code) {
    EXPECT_EQ(in_lower_case(std::string(2, static_cast<char>(code))),
              std::string(2, static_cast<char>(std::tolower(code))));
  }
}

}  // namespace
}  // namespace tensan::checker
