#include <algorithm>
#include <cmath>
#include <limits>

#include "tensan/ops/linalg/linalg.h"
#include "tensan/ops/linalg/svd_reference.h"
#include "tensan/ops/sampler.h"
#include "tests/support/errors.h"
#include "tests/support/samples.h"

namespace tensan::test {
namespace {

using Complex = std::complex<double>;
using internal::Matrix;

constexpr DTypeSet kDTypes = DTypeSet{DType::kFloat32, DType::kFloat64} | kComplexDTypes;

std::vector<Complex> widen(const Tensor& tensor) {
  return visit<kDTypes>(tensor.dtype(), [&]<class T> {
    const std::vector<T> values = tensor.to_vector<T>();
    return std::vector<Complex>(values.begin(), values.end());
  });
}

Matrix matrix_of(const Tensor& tensor) {
  return {static_cast<size_t>(tensor.shape()[-2]), static_cast<size_t>(tensor.shape()[-1]),
          widen(tensor)};
}

// The largest difference between `expected` and the product of an m x k and a k x n matrix.
template <class Left, class Right, class Expected>
double product_error(size_t m, size_t k, size_t n, Left left, Right right, Expected expected) {
  double error = 0;
  for (size_t i = 0; i < m; ++i) {
    for (size_t j = 0; j < n; ++j) {
      Complex sum = 0;
      for (size_t l = 0; l < k; ++l) sum += left(i, l) * right(l, j);
      const double difference = std::abs(sum - expected(i, j));
      error = std::isnan(difference) ? INFINITY : std::max(error, difference);
    }
  }
  return error;
}

void expect_decomposition(const Tensor& input, bool full) {
  const Svd result = svd(input, full);
  const int64_t m = input.shape()[0];
  const int64_t n = input.shape()[1];
  const int64_t k = std::min(m, n);
  ASSERT_EQ(result.u.shape(), Shape({m, full ? m : k}));
  ASSERT_EQ(result.s.spec(), TensorSpec({real_dtype(input.dtype()), {k}}));
  ASSERT_EQ(result.vh.shape(), Shape({full ? n : k, n}));

  const Matrix a = matrix_of(input);
  const Matrix u = matrix_of(result.u);
  const Matrix vh = matrix_of(result.vh);
  const std::vector<Complex> s = widen(result.s);
  const auto plain = [](const Matrix& x) {
    return [&x](size_t i, size_t j) { return x.elements[(i * x.columns) + j]; };
  };
  const auto adjoint = [&](const Matrix& x) {
    return [&](size_t i, size_t j) { return std::conj(plain(x)(j, i)); };
  };
  const auto identity = [](size_t i, size_t j) { return i == j ? 1.0 : 0.0; };
  const auto scaled_u = [&](size_t i, size_t j) { return plain(u)(i, j) * s[j]; };

  const double limit = result.s.dtype() == DType::kFloat32 ? 2e-5 : 4e-14;
  EXPECT_LT(product_error(u.columns, u.rows, u.columns, adjoint(u), plain(u), identity), limit);
  EXPECT_LT(product_error(vh.rows, vh.columns, vh.rows, plain(vh), adjoint(vh), identity), limit);
  EXPECT_LT(product_error(a.rows, s.size(), a.columns, scaled_u, plain(vh), plain(a)), limit);
  EXPECT_TRUE(std::ranges::is_sorted(s, std::greater<>(), [](Complex x) { return x.real(); }));

  const std::vector<Complex> alone = widen(svdvals(input));
  for (size_t i = 0; i < s.size(); ++i) EXPECT_LE(std::abs(alone[i] - s[i]), limit * s[0].real());
}

using SvdOfDType = testing::TestWithParam<DType>;
INSTANTIATE_TEST_SUITE_P(, SvdOfDType,
                         testing::Values(DType::kFloat32, DType::kFloat64, DType::kComplex64,
                                         DType::kComplex128),
                         [](const auto& each) { return std::string(to_string(each.param)); });

TEST_P(SvdOfDType, HasASmallResidualAndOrthonormalFactors) {
  const std::vector<uint8_t> choices = random_choices(7);
  Sampler sampler(choices);
  for (const Shape& shape : {Shape{0, 0},
                             {0, 3},
                             {3, 0},
                             {1, 1},
                             {1, 6},
                             {6, 1},
                             {5, 3},
                             {3, 5},
                             {50, 50},
                             {52, 30},
                             {27, 70}}) {
    SCOPED_TRACE(to_string(shape));
    for (const bool full : {false, true})
      expect_decomposition(sampler.tensor(GetParam(), shape), full);
  }
  expect_decomposition(Tensor::zeros(GetParam(), {4, 3}), true);
}

TEST(Svd, DecomposesEachMatrixOfABatch) {
  const Tensor a = Tensor::from<double>({2, 2, 2}, {0, -3, 2, 0, 5, 0, 0, 7});
  EXPECT_EQ(svd(a).s.to_vector<double>(), (std::vector<double>{3, 2, 7, 5}));
  EXPECT_EQ(svd(a.slice(0, 0, 0)).u.shape(), Shape({0, 2, 2}));
}

TEST(Svd, RefusesBadInput) {
  for (const double bad : {NAN, INFINITY}) {
    EXPECT_ERROR(svdvals(Tensor::from<Complex>({1, 2}, {1, {0, bad}})).wait(),
                 "svd: expected a to be finite, got NaN or infinity at flat index 1");
  }
  EXPECT_ERROR(svd(Tensor::zeros(DType::kFloat32, {3})), "at least 2 axes, got shape (3,)");
  EXPECT_ERROR(svd(Tensor::zeros(DType::kFloat64, {}).broadcast_to({30000, 30000})),
               "svd: dgesdd argument 12 (lwork)");
}

TEST(SvdReference, NoticesEachKindOfDamage) {
  const std::vector<uint8_t> choices = random_choices(3);
  const Tensor input = Sampler(choices).tensor(DType::kComplex128, {6, 4});
  const Svd result = svd(input);
  const Matrix a = matrix_of(input);
  constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
  const auto verdict = [&](const auto& damage) {
    Matrix u = matrix_of(result.u);
    Matrix vh = matrix_of(result.vh);
    std::vector<double> s = result.s.to_vector<double>();
    damage(u.elements, s, vh.elements);
    return check_svd(a, u, s, vh, kEpsilon).value_or("fine") + " / " +
           check_singular_values(a, s, jacobi_singular_values(a), kEpsilon).value_or("fine");
  };
  EXPECT_EQ(verdict([](auto&, auto&, auto&) {}), "fine / fine");
  EXPECT_TRUE(contains(verdict([](auto& u, auto&, auto&) { u[5] += 1e-10; }), "u is not orth"));
  EXPECT_TRUE(contains(verdict([](auto&, auto&, auto& vh) { vh[0] = NAN; }), "vh is not orth"));
  EXPECT_TRUE(contains(verdict([](auto&, auto& s, auto&) { s[1] += 1e-10; }), "is not a"));
  EXPECT_TRUE(contains(verdict([](auto&, auto& s, auto&) { s[1] += 1e-10; }), "/ s[1] is"));
  EXPECT_TRUE(contains(verdict([](auto&, auto& s, auto&) { s[3] *= -1; }), "not descending"));
}

}  // namespace
}  // namespace tensan::test
