#include "tensan/ops/linalg/svd_reference.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "tensan/base/random.h"
#include "tensan/ops/support/kernel.h"

namespace tensan::internal {
namespace {

using Vector = std::vector<Complex>;

double svd_tolerance(const Matrix& a, double epsilon) {
  return decomposition_tolerance(std::max(a.rows, a.columns), epsilon);
}

double norm_of(const Vector& x) {
  double sum = 0;
  for (const Complex& element : x) sum += std::norm(element);
  return std::sqrt(sum);
}

double distance(Vector x, const Vector& y) {
  std::ranges::transform(x, y, x.begin(), std::minus<>());
  return norm_of(x);
}

Vector random_unit_vector(size_t size) {
  Random random(size);
  Vector x(size);
  for (Complex& element : x) element = std::polar(1 / std::sqrt(size), 4 * random.signed_unit());
  return x;
}

Vector applied(const Matrix& a, const Vector& x) {
  Vector y(a.rows);
  const Complex* element = a.elements.data();
  for (Complex& result : y) {
    Complex sum = 0;
    for (const Complex& factor : x) sum += *element++ * factor;
    result = sum;
  }
  return y;
}

Vector adjoint_applied(const Matrix& a, const Vector& x) {
  Vector y(a.columns);
  const Complex* element = a.elements.data();
  for (const Complex factor : x) {
    for (Complex& result : y) result += std::conj(*element++) * factor;
  }
  return y;
}

// Makes x and y orthogonal. Returns false if they were already.
bool rotate(Vector& x, Vector& y) {
  Complex dot = 0;
  for (size_t i = 0; i < x.size(); ++i) dot += std::conj(x[i]) * y[i];
  const double x_length = norm_of(x);
  const double y_length = norm_of(y);
  const double longer = std::max(x_length, y_length);
  // The second condition leaves alone a column that is only rounding noise.
  constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
  if (std::abs(dot) <= 8 * kEpsilon * x_length * y_length ||
      std::min(x_length, y_length) <= kEpsilon * longer) {
    return false;
  }

  const double zeta = (y_length - x_length) * (y_length + x_length) / (2 * std::abs(dot));
  const double tangent = std::copysign(1.0, zeta) / (std::abs(zeta) + std::hypot(1.0, zeta));
  const double cosine = 1 / std::hypot(1.0, tangent);
  const Complex sine = cosine * tangent * dot / std::abs(dot);
  for (size_t i = 0; i < x.size(); ++i) {
    const Complex old_x = x[i];
    x[i] = cosine * old_x - std::conj(sine) * y[i];
    y[i] = sine * old_x + cosine * y[i];
  }
  return true;
}

// NaN exceeds every limit.
std::optional<std::string> check_error(std::string_view what, double error, double limit) {
  if (error <= limit) return std::nullopt;
  return fmt::format("{}: the error is {:.3g}, and the limit {:.3g}", what, error, limit);
}

}  // namespace

std::vector<double> jacobi_singular_values(const Matrix& a) {
  // The columns of a tall matrix, or the rows of a wide one.
  const bool tall = a.rows >= a.columns;
  std::vector<Vector> vectors(std::min(a.rows, a.columns));
  for (size_t i = 0; i < a.elements.size(); ++i) {
    vectors[tall ? i % a.columns : i / a.columns].push_back(a.elements[i]);
  }

  constexpr int kMostSweeps = 60;  // About ten are needed.
  bool rotated = true;
  for (int sweep = 0; sweep < kMostSweeps && rotated; ++sweep) {
    rotated = false;
    for (size_t i = 0; i < vectors.size(); ++i) {
      for (size_t j = 0; j < i; ++j) rotated = rotate(vectors[j], vectors[i]) || rotated;
    }
  }

  std::vector<double> values(vectors.size());
  std::ranges::transform(vectors, values.begin(), norm_of);
  std::ranges::sort(values, std::greater<>());
  return values;
}

std::optional<std::string> check_singular_values(const Matrix& a, std::span<const double> s,
                                                 std::span<const double> expected, double epsilon) {
  for (size_t i = 0; i < s.size(); ++i) {
    if (std::abs(s[i] - expected[i]) <= svd_tolerance(a, epsilon) * expected[0]) continue;
    return fmt::format("s[{}] is {}, but should be {}", i, s[i], expected[i]);
  }
  return std::nullopt;
}

std::optional<std::string> check_svd(const Matrix& a, const Matrix& u, std::span<const double> s,
                                     const Matrix& vh, double epsilon) {
  if (!std::ranges::is_sorted(s, std::greater<>()) || (!s.empty() && s.back() < 0)) {
    return "s is not descending to at least 0";
  }
  const double limit = svd_tolerance(a, epsilon);

  Vector x = random_unit_vector(u.columns);
  if (auto problem = check_error("u is not orthonormal",
                                 distance(adjoint_applied(u, applied(u, x)), x), limit)) {
    return problem;
  }
  x = random_unit_vector(vh.rows);
  if (auto problem = check_error("vh is not orthonormal",
                                 distance(applied(vh, adjoint_applied(vh, x)), x), limit)) {
    return problem;
  }

  x = random_unit_vector(a.columns);
  const Vector rotated = applied(vh, x);
  Vector scaled(u.columns);
  for (size_t i = 0; i < s.size(); ++i) scaled[i] = s[i] * rotated[i];
  return check_error("u * diag(s) * vh is not a", distance(applied(u, scaled), applied(a, x)),
                     limit * norm_of(a.elements));
}

}  // namespace tensan::internal
