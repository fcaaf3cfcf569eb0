// What the audit's random cases do not reach in the linear algebra operators, and their verifiers.

#include <cfloat>

#include "tensan/check/checks.h"
#include "tensan/ops/linalg/family.h"
#include "tensan/ops/registry.h"
#include "tests/support/errors.h"
#include "tests/support/tensors.h"

namespace tensan::test {
namespace {

using internal::Entries;
using Complex = std::complex<double>;

constexpr std::array kSquareOps = {"cholesky", "det",     "eig",   "eigh",
                                   "inv",      "slogdet", "solve", "solve_triangular"};
constexpr std::array kRectangularOps = {"lstsq", "lu", "pinv", "qr", "svd"};

// Matrices that every operator accepts: the diagonal outweighs the rest.
Tensor tame_matrices(const Shape& shape) {
  internal::Random random(1);
  const int64_t n = shape[-1];
  Reals values(static_cast<size_t>(shape.element_count()));
  for (int64_t i = 0; double& value : values) {
    value = random.signed_unit() + (i / n % shape[-2] == i % n ? 10 : 0);
    ++i;
  }
  return tensor_of(shape, values);
}

// It gives an operator with two inputs a right-hand side.
OpCall call_on(std::string_view name, const Tensor& a, const Params& params = {}) {
  const OpRecord& record = find_op(name);
  if (record.inputs.size() == 1) return {record, {a}, params};
  return {record, {a, cast(tame_matrices({a.shape()[-2], 1}), a.dtype())}, params};
}

std::string problem_with(const internal::Subject& subject, const internal::Arrays& outputs) {
  const auto finding = internal::judge_values(subject, outputs);
  return finding ? finding->message : "none";
}

void expect_right(const OpCall& call) {
  const internal::Subject subject(call);
  EXPECT_EQ(problem_with(subject, *subject.results()), "none");
}

Tensor hollow(const Shape& shape, DType dtype = DType::kFloat64) {
  return Tensor::zeros(dtype, {}).broadcast_to(shape);
}

Tensor diagonal(const std::vector<Complex>& entries) {
  const int64_t n = std::ssize(entries);
  const Tensor result = Tensor::zeros(DType::kComplex128, {n, n});
  for (int64_t i = 0; const Complex entry : entries) result.data<Complex>()[i++ * (n + 1)] = entry;
  return result;
}

constexpr int64_t kLong = 33000;

TEST(Linalg, IsRightOnLongSides) {
  for (const Shape& shape : {Shape{kLong, 2}, Shape{2, kLong}}) {
    const Tensor a = tame_matrices(shape);
    expect_right(call_on("svd", a, {{"full_matrices", false}}));
    expect_right(call_on("qr", a));
    expect_right(call_on("lstsq", a));
  }
  expect_right(call_on("lu", tame_matrices({2, kLong})));
  expect_right({find_op("matmul"), {tame_matrices({kLong, 1, 1}), tame_matrices({kLong, 1, 1})}});

  const Tensor stack = Tensor::full(DType::kFloat64, {kLong, 1, 1}, 1);
  const Tensor factor = tensor_of({1, 1}, {3});
  Tape tape;
  EXPECT_HOLDS(tape.gradients(sum(matmul(stack, factor)), {factor})[0], {kLong});
}

TEST(Linalg, IsRightOnLongStacks) {
  const Tensor many = tame_matrices({kLong, 1, 1});
  EXPECT_HOLDS(solve(many, many), Reals(kLong, 1));
  EXPECT_HOLDS(solve(tensor_of({1, 1}, {2}), many) / many, Reals(kLong, 0.5));
  expect_right(call_on("qr", tame_matrices({(kLong / 64) + 2, 8, 8})));
}

TEST(Linalg, InfersShapesUpToLapacksLimit) {
  const auto shapes = [](const OpCall& call) {
    std::string text;
    for (const TensorSpec& spec : call.output_specs()) text += to_string(spec.shape);
    return text;
  };
  EXPECT_EQ(shapes(call_on("qr", hollow({kLong, 1}), {{"mode", "complete"}})),
            "(33000, 33000)(33000, 1)");
  EXPECT_EQ(shapes(call_on("lu", hollow({1, INT32_MAX}))), "(1, 1)(1, 1)(1, 2147483647)");
  // An empty stack never reaches LAPACK.
  for (const char* name : {"det", "eigh", "pinv", "svd"}) call_on(name, hollow({0, 50000, 50000}));

  EXPECT_ERROR(qr(hollow({50000, 1}), QrMode::kComplete), "q is 50000 x 50000, which overflows");
  EXPECT_ERROR(svd(hollow({50000, 1})), "u is 50000 x 50000, which overflows");
  EXPECT_ERROR(svd(hollow({1, 50000})), "vh is 50000 x 50000, which overflows");
  EXPECT_ERROR(svdvals(hollow({50000, 50000})), "overflows");
  EXPECT_ERROR(solve(hollow({2, 2}), hollow({2, INT32_MAX})), "b is 2 x 2147483647");
  for (const char* name : {"lstsq", "pinv"}) {
    EXPECT_ERROR(call_on(name, hollow({27000, 27000})), "dgesdd argument 12 (lwork)");
    EXPECT_ERROR(call_on(name, hollow({21000, 21000}, DType::kComplex64)), "zgesdd");
    EXPECT_ERROR(call_on(name, hollow({1, 1}), {{"rcond", std::nan("")}}), "rcond");
  }
}

TEST(Linalg, RefusesBadShapesAtTheCall) {
  for (const char* name : kSquareOps)
    EXPECT_ERROR(call_on(name, hollow({2, 3})), "expected a to be square, got shape (2, 3)");
  EXPECT_ERROR(inv(hollow({3})), "expected a to have at least 2 axes");
  EXPECT_ERROR(solve(hollow({2, 2}), hollow({3})), "expected b to have 2 rows");
  EXPECT_ERROR(solve(hollow({2, 2}), hollow({})), "expected b to have 2 rows");
  EXPECT_ERROR(solve(hollow({5, 2, 2}), hollow({5, 3, 4})),
               "expected b to have 2 rows, as a of shape (5, 2, 2) has, got shape (5, 3, 4)");
  EXPECT_ERROR(matmul(hollow({}), hollow({1})), "expected x1 to have at least 1 ax");
  EXPECT_ERROR(matmul(hollow({1}), hollow({})), "expected x2 to have at least 1 ax");
  EXPECT_ERROR(matmul(hollow({4, 2, 3}), hollow({2})), "expected x2 to have 3 rows");
}

TEST(Linalg, EveryOperatorRefusesAMatrixThatIsNotFinite) {
  const auto expect_refused = [](const char* name) {
    EXPECT_ERROR(call_on(name, tensor_of({2, 2}, {1, 0, 0, INFINITY})).run()[0].wait(),
                 "expected a to be finite, got NaN or infinity at flat index 3");
  };
  std::ranges::for_each(kSquareOps, expect_refused);
  std::ranges::for_each(kRectangularOps, expect_refused);
}

TEST(Linalg, OnlyTheEntriesThatAreReadMustBeFinite) {
  const auto is_refused = [](const Shape& shape, int64_t index, Complex value, Entries entries) {
    std::vector<Complex> elements(static_cast<size_t>(shape.element_count()));
    elements[static_cast<size_t>(index)] = value;
    const InputView view = {{DType::kComplex128, shape},
                            reinterpret_cast<std::byte*>(elements.data())};
    return message_of([&] { internal::expect_finite(view, entries); })
        .ends_with("at flat index " + std::to_string(index));
  };
  for (const Shape& shape : {Shape{2, 3, 3}, Shape{2, 2, 4}, Shape{2, 4, 2}}) {
    for (int64_t i = 0; i < shape.element_count(); ++i) {
      const int64_t above = (i % shape[-1]) - (i / shape[-1] % shape[-2]);
      for (const auto& [entries, is_read] : {std::pair(Entries::kAll, true),
                                             {Entries::kUpper, above >= 0},
                                             {Entries::kAbove, above > 0},
                                             {Entries::kLower, above <= 0},
                                             {Entries::kBelow, above < 0}}) {
        EXPECT_EQ(is_refused(shape, i, NAN, entries), is_read) << to_string(shape) << " " << i;
      }
    }
  }
  EXPECT_TRUE(is_refused({kLong, 2}, (2 * kLong) - 1, NAN, Entries::kLower));
  EXPECT_TRUE(is_refused({1, kLong}, kLong - 1, NAN, Entries::kUpper));
  EXPECT_FALSE(is_refused({1, 1}, 0, {DBL_MAX, 1}, Entries::kAll));
  EXPECT_TRUE(is_refused({1, 1}, 0, {0.75 * DBL_MAX, 0.75 * DBL_MAX}, Entries::kAll));
  EXPECT_TRUE(is_refused({1, 1}, 0, {0, INFINITY}, Entries::kAll));
}

// The determinant's reference shares the kernel's running product, so the audit cannot judge it.
TEST(Linalg, ADeterminantSurvivesPartialProductsThatOverflow) {
  for (const Complex unit : {Complex(1, 0), Complex(0, 1), Complex(0.6, -0.8)}) {
    const Tensor a = diagonal({1e300 * unit, 1e300 * unit, 1e-300, 1e-300, 3});
    const Slogdet result = slogdet(a);
    EXPECT_LT(std::abs(det(a).to_vector<Complex>()[0] - (3.0 * unit * unit)), 1e-14);
    EXPECT_LT(std::abs(result.sign.to_vector<Complex>()[0] - (unit * unit)), 1e-14);
    EXPECT_HOLDS(result.logabsdet, {std::log(3.0)}, 1e-14);
  }
  constexpr size_t kOrder = 720;  // The mantissas alone overflow.
  const Complex entry = {1.99, 1.99};
  EXPECT_HOLDS(slogdet(diagonal(std::vector(kOrder, entry))).logabsdet,
               {kOrder * std::log(std::abs(entry))}, 1e-10);
  EXPECT_HOLDS(slogdet(tensor_of({2, 2}, {1, 2, 2, 4})).sign, {0});
}

TEST(Linalg, TheCutOffDecidesTheRank) {
  const auto rank = [](double least, std::optional<double> rcond, DType dtype = DType::kFloat64) {
    const Tensor a = tensor_of({3, 2}, {1, 0, 0, least, 0, 0}, dtype);
    return lstsq(a, Tensor::zeros(dtype, {3}), rcond).rank.item();
  };
  EXPECT_EQ(rank(0.25, 0.25), 1);
  EXPECT_EQ(rank(0.25, 0.25 - 1e-12), 2);
  EXPECT_EQ(rank(1e-100, 0), 2);
  // By default it is epsilon times the longer side. A negative one means the epsilon of double.
  EXPECT_EQ(rank(2.5 * DBL_EPSILON, {}), 1);
  EXPECT_EQ(rank(3.5 * DBL_EPSILON, {}), 2);
  EXPECT_EQ(rank(2.5 * FLT_EPSILON, {}, DType::kFloat32), 1);
  EXPECT_EQ(rank(0.5 * DBL_EPSILON, -1), 1);
  EXPECT_EQ(rank(1.5 * DBL_EPSILON, -1, DType::kFloat32), 2);
}

TEST(Linalg, OnlyATallSystemHasResiduals) {
  EXPECT_HOLDS(lstsq(tensor_of({2, 1}, {1, 1}), tensor_of({2, 2}, {0, 1, 2, 5})).residuals, {2, 8});
  EXPECT_HOLDS(lstsq(tensor_of({2, 1}, {1, 1}), vector_of({0, 2})).residuals, {2});
  EXPECT_EQ(lstsq(tensor_of({1, 1}, {1}), vector_of({1})).residuals.shape(), Shape({0}));
}

TEST(Linalg, CholeskyIgnoresTheImaginaryPartOfTheDiagonal) {
  EXPECT_EQ(cholesky(diagonal({{4, 5}, {9, -7}})).to_vector<Complex>(),
            (std::vector<Complex>{2, 0, 0, 3}));
}

TEST(LinalgVerifiers, NoticeASmallErrorInAnyElementOfAnyMatrix) {
  const auto expect_noticed = [](std::string_view name) {
    if (find_op(name).verify == nullptr) return;
    const internal::Subject subject(call_on(name, tame_matrices({2, 2, 2})));
    const internal::Arrays right = *subject.results();
    for (size_t output = 0; output < right.size(); ++output) {
      if (!internal::is_inexact(right[output].dtype)) continue;
      const Reals values = right[output].reals();
      for (size_t i = 0; i < values.size(); ++i) {
        Reals damaged = values;
        damaged[i] += 1e-9;
        if (kComplexDTypes.contains(right[output].dtype) && i % 2 == 1) continue;  // A phase.
        internal::Arrays wrong = right;
        wrong[output].set_reals(damaged);
        EXPECT_TRUE(contains(problem_with(subject, wrong),
                             2 * i < values.size() ? "for matrix 0, " : "for matrix 1, "))
            << name << ", output " << output << ", element " << i;
      }
    }
  };
  std::ranges::for_each(kSquareOps, expect_noticed);
  std::ranges::for_each(kRectangularOps, expect_noticed);
}

TEST(LinalgVerifiers, KeepTheFirstClaimThatFails) {
  using internal::Matrix;
  const Matrix upper = {2, 2, {{0, 1}, 2, 0, 2}};
  EXPECT_DOUBLE_EQ(upper.norm(), 3);
  EXPECT_DOUBLE_EQ((Matrix{1, 1, {0.1}}).norm(), 0.1);
  const auto problem = [](const auto& claim) {
    internal::Claims claims(DType::kFloat64, 2);
    claim(claims);
    claims.hold(false, "none");
    return *claims.problem;
  };
  EXPECT_EQ(problem([&](auto& claims) { claims.is_triangular(upper, true, "r"); }), "none");
  EXPECT_EQ(
      problem([&](auto& claims) { claims.is_triangular({2, 2, {1, 1e-20, 0, 1}}, false, "l"); }),
      "l is not triangular: the error is 1e-20, and the limit 0");
  EXPECT_EQ(problem([&](auto& claims) { claims.has_orthonormal_columns({1, 1, {2}}, "q"); }),
            "q is not orthonormal: the error is 3, and the limit 4.88e-14");
}

}  // namespace
}  // namespace tensan::test
