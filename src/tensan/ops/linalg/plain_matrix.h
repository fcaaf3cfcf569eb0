// Matrices for checking results without BLAS or LAPACK.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensan/tensor/tensor_view.h"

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

  // Matrix `index` of a stack.
  static Matrix of(const InputView& stack, int64_t index);
  static Matrix zeros(size_t rows, size_t columns);
  static Matrix identity(size_t order);

  std::complex<double>& operator()(size_t i, size_t j) { return elements[(i * columns) + j]; }
  std::complex<double> operator()(size_t i, size_t j) const { return elements[(i * columns) + j]; }

  Matrix adjoint() const;
  Matrix triangle(bool upper) const;   // The other triangle is zero.
  Matrix hermitian(bool upper) const;  // The other triangle is mirrored from this one.
  double norm() const;                 // Frobenius.
};

Matrix operator*(const Matrix& a, const Matrix& b);

// Gathers the claims made about one result, and keeps the first that does not hold.
class Claims {
 public:
  // `order` is the longest side of the matrices, and `dtype` the one they were computed in.
  Claims(DType dtype, size_t order);

  void hold(bool condition, std::string_view otherwise);

  // Claims that the two differ only by rounding errors, for numbers of magnitude `scale`.
  void are_close(const Matrix& actual, const Matrix& expected, double scale,
                 std::string_view otherwise);
  void has_orthonormal_columns(const Matrix& q, std::string_view name);
  void is_triangular(const Matrix& a, bool upper, std::string_view name);

  double tolerance() const { return tolerance_; }

  std::optional<std::string> problem;

 private:
  double tolerance_;
};

double epsilon_of(DType dtype);

// A backward-stable decomposition errs by a modest multiple of order * epsilon. LAPACK stops
// iterating at about 100 epsilon, so that is the least multiple that is always met.
inline double decomposition_tolerance(size_t order, double epsilon) {
  return (200 + (10 * static_cast<double>(order))) * epsilon;
}

}  // namespace tensan::internal
