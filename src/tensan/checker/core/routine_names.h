// Recognises the symbols of BLAS and LAPACK routines by their spelling.
#pragma once

#include <string>
#include <string_view>

namespace tensan::checker {

std::string in_lower_case(std::string_view symbol);

struct RoutineName {
  std::string_view routine;  // Empty if the symbol cannot be a routine that takes arrays.
  // True if no prefix or suffix marks the symbol as a BLAS or LAPACK routine.
  bool is_bare = false;
};

// "scipy_cblas_dgemm64_" gives "dgemm". `symbol` is in lower case.
RoutineName routine_of(std::string_view symbol);

}  // namespace tensan::checker
