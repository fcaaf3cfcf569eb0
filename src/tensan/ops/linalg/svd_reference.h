// Checks a singular value decomposition without LAPACK. Each check says what is wrong, if anything.
// `epsilon` is that of the type in which the decomposition was computed.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tensan::internal {

// Row-major.
struct Matrix {
  size_t rows;
  size_t columns;
  std::vector<std::complex<double>> elements;

  template <class T>
  static Matrix copy_of(std::span<T> source, int64_t rows, int64_t columns, int64_t row_stride,
                        int64_t column_stride) {
    Matrix matrix = {static_cast<size_t>(rows), static_cast<size_t>(columns), {}};
    matrix.elements.reserve(matrix.rows * matrix.columns);
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) {
        matrix.elements.emplace_back(
            source[static_cast<size_t>((i * row_stride) + (j * column_stride))]);
      }
    }
    return matrix;
  }
};

// Descending, by one-sided Jacobi rotations.
std::vector<double> jacobi_singular_values(const Matrix& a);

std::optional<std::string> check_singular_values(const Matrix& a, std::span<const double> s,
                                                 std::span<const double> expected, double epsilon);

// That `s` is descending and not negative, that the factors are orthonormal, and that their
// product is `a`. The identities are applied to a random vector, which takes quadratic time.
std::optional<std::string> check_svd(const Matrix& a, const Matrix& u, std::span<const double> s,
                                     const Matrix& vh, double epsilon);

}  // namespace tensan::internal
