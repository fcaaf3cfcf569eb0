#include "tensan/ops/linalg/plain_matrix.h"

#include "tensan/ops/support/kernel.h"

namespace tensan::internal {

Matrix Matrix::zeros(size_t rows, size_t columns) {
  return {rows, columns, std::vector<Complex>(rows * columns)};
}

Matrix Matrix::identity(size_t order) {
  Matrix result = zeros(order, order);
  for (size_t i = 0; i < order; ++i) result(i, i) = 1;
  return result;
}

Matrix Matrix::of(const InputView& stack, int64_t index) {
  Matrix result = zeros(static_cast<size_t>(stack.shape[-2]), static_cast<size_t>(stack.shape[-1]));
  const int64_t count = std::ssize(result.elements);
  convert(stack.dtype, address(stack, index * count), DType::kComplex128, result.elements.data(),
          count);
  return result;
}

Matrix Matrix::adjoint() const {
  Matrix result = zeros(columns, rows);
  for (size_t i = 0; i < elements.size(); ++i)
    result(i % columns, i / columns) = std::conj(elements[i]);
  return result;
}

Matrix Matrix::triangle(bool upper) const {
  Matrix result = *this;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (upper ? i % columns < i / columns : i % columns > i / columns) result.elements[i] = 0;
  }
  return result;
}

Matrix Matrix::hermitian(bool upper) const {
  Matrix result = triangle(upper);
  const Matrix mirror = result.adjoint();
  for (size_t i = 0; i < elements.size(); ++i) result.elements[i] += mirror.elements[i];
  for (size_t i = 0; i < rows; ++i) result(i, i) /= 2;
  return result;
}

double Matrix::norm() const {
  double sum = 0;
  for (const Complex& x : elements) sum += (x.real() * x.real()) + (x.imag() * x.imag());
  return std::sqrt(sum);
}

Matrix operator*(const Matrix& a, const Matrix& b) {
  Matrix result = Matrix::zeros(a.rows, b.columns);
  for (size_t i = 0; i < result.elements.size(); ++i) {
    const Complex* left = a.elements.data() + (i / b.columns * a.columns);
    const Complex* right = b.elements.data();
    Complex sum = 0;
    for (size_t k = 0; k < a.columns; ++k)
      sum += left[k] * right[(k * b.columns) + (i % b.columns)];
    result.elements[i] = sum;
  }
  return result;
}

double epsilon_of(DType dtype) {
  return real_dtype(dtype) == DType::kFloat64 ? std::numeric_limits<double>::epsilon()
                                              : std::numeric_limits<float>::epsilon();
}

Claims::Claims(DType dtype, size_t order)
    : tolerance_(decomposition_tolerance(order, epsilon_of(dtype))) {}

void Claims::hold(bool condition, std::string_view otherwise) {
  if (!condition && !problem) problem = otherwise;
}

void Claims::are_close(const Matrix& actual, const Matrix& expected, double scale,
                       std::string_view otherwise) {
  Matrix difference = actual;
  for (size_t i = 0; i < expected.elements.size(); ++i)
    difference.elements[i] -= expected.elements[i];
  if (difference.norm() <= tolerance_ * scale) return;
  hold(false, fmt::format("{}: the error is {:.3g}, and the limit {:.3g}", otherwise,
                          difference.norm(), tolerance_ * scale));
}

void Claims::has_orthonormal_columns(const Matrix& q, std::string_view name) {
  are_close(q.adjoint() * q, Matrix::identity(q.columns), 1,
            fmt::format("{} is not orthonormal", name));
}

void Claims::is_triangular(const Matrix& a, bool upper, std::string_view name) {
  are_close(a, a.triangle(upper), 0, fmt::format("{} is not triangular", name));
}

}  // namespace tensan::internal
