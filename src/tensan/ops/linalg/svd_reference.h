// Checks a singular value decomposition without LAPACK. Each check says what is wrong, if anything.
// `epsilon` is that of the type in which the decomposition was computed.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensan/ops/linalg/plain_matrix.h"

namespace tensan::internal {

// The singular values in descending order, computed by one-sided Jacobi rotations.
std::vector<double> jacobi_singular_values(const Matrix& a);

std::optional<std::string> check_singular_values(const Matrix& a, std::span<const double> s,
                                                 std::span<const double> expected, double epsilon);

// Checks that `s` is descending and not negative, that the factors are orthonormal, and that their
// product is `a`. The identities are applied to a random vector, which takes quadratic time.
std::optional<std::string> check_svd(const Matrix& a, const Matrix& u, std::span<const double> s,
                                     const Matrix& vh, double epsilon);

}  // namespace tensan::internal
