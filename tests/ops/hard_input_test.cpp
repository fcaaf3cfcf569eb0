#include "tensan/ops/registry.h"
#include "tests/support/errors.h"
#include "tests/support/tensors.h"

namespace tensan::test {
namespace {

Tensor ones_of(const Shape& shape, DType dtype = DType::kFloat32) {
  return Tensor::full(dtype, {}, 1).broadcast_to(shape);
}

TEST(HardInput, ShapeErrorsAreRaisedAtTheCallAndSayWhatWasExpected) {
  EXPECT_ERROR(ones_of({2, 3}) + ones_of({4}),
               "add: expected shapes that broadcast together, got (2, 3) and (4,)");
  EXPECT_ERROR(softmax(ones_of({2, 3}), 2),
               "softmax: expected an axis from -2 to 1 for shape (2, 3), got 2");
  EXPECT_ERROR(max(ones_of({2, 0}), 1),
               "max: expected elements along the reduced axes, got shape (2, 0)");
  EXPECT_ERROR(reshape(ones_of({2, 3}), {4, -1}),
               "reshape: expected a shape with the 6 elements of (2, 3), got (4,-1)");
  EXPECT_ERROR(concatenate({ones_of({2, 3}), ones_of({2, 4})}),
               "concatenate: expected arrays[1] to have shape (2, 3) except on axis 0, got (2, 4)");
  EXPECT_ERROR(matmul(ones_of({2, 3}), ones_of({2, 3})), "matmul: expected x2 to have 3 rows");
  EXPECT_ERROR(conv2d(ones_of({1, 2, 2}), ones_of({1, 1, 3, 3})),
               "conv2d: expected an extent of at least 3, the window's, got 2");
  EXPECT_ERROR(topk(ones_of({3}), 4), "topk: expected k to be from 0 to 3 for shape (3,), got 4");
  EXPECT_ERROR(inv(ones_of({2, 3})), "inv: expected a to be square, got shape (2, 3)");
}

TEST(HardInput, DecompositionsRefuseWhatHasNoAnswer) {
  EXPECT_ERROR(inv(tensor_of({2, 1, 1}, {1, 0})).wait(), "inv: matrix 1 is singular");
  EXPECT_ERROR(solve(ones_of({2, 2}), ones_of({2})).wait(),
               "solve: the matrix is singular: its pivot 2 is 0");
  EXPECT_ERROR(cholesky(tensor_of({2, 2}, {1, 2, 2, 1})).wait(),
               "cholesky: the matrix is not positive definite");
  EXPECT_ERROR(lstsq(tensor_of({1, 1}, {NAN}), vector_of({1})).x.wait(),
               "lstsq: expected a to be finite");
  EXPECT_HOLDS(det(ones_of({2, 2})), {0});
  EXPECT_HOLDS(slogdet(ones_of({2, 2})).logabsdet, {-INFINITY});
  EXPECT_HOLDS(det(tensor_of({3, 3}, {1e200, 0, 0, 0, 1e200, 0, 0, 0, 1e-300})) / 1e100, {1});
  EXPECT_HOLDS(eigh(tensor_of({2, 2}, {1, NAN, 0, 2})).values,
               {1, 2});  // eigh does not read the triangle that has the NaN.
}

TEST(HardInput, ASizeBeyondLapacksIntegersIsRefusedBeforeAnyMemoryIsTaken) {
  const Tensor huge = ones_of({50000, 50000});
  for (const char* name :
       {"svd", "qr", "cholesky", "lu", "inv", "det", "slogdet", "eigh", "eig", "pinv"}) {
    EXPECT_ERROR(OpCall(find_op(name), {huge}), "overflows LAPACK's 32-bit integers");
  }
  for (const char* name : {"solve", "solve_triangular", "lstsq"}) {
    EXPECT_ERROR(OpCall(find_op(name), {huge, ones_of({50000})}),
                 "overflows LAPACK's 32-bit integers");
  }
  EXPECT_ERROR(eigh(ones_of({32767, 32767})),
               "eigh: ssyevd argument 8 (lwork) must be at least 2147549181");
  EXPECT_ERROR(matmul(ones_of({int64_t{1} << 31}), ones_of({int64_t{1} << 31})),
               "overflows BLAS's 32-bit integers");
}

// LAPACK's own answer to a workspace query is one short at this size.
TEST(HardInput, EighOfAFloat32IdentityOfOrder2895) {
  constexpr int64_t kOrder = 2895;
  const Tensor identity = Tensor::zeros(DType::kFloat32, {kOrder, kOrder});
  for (int64_t i = 0; i < kOrder; ++i) identity.data<float>()[i * (kOrder + 1)] = 1;
  EXPECT_HOLDS(eigh(identity).values, Reals(kOrder, 1));
}

// A float32 total stops growing at 2^24, and drifts long before.
TEST(HardInput, LargeFloat32SumsStayAccurate) {
  constexpr int64_t kCount = 20'000'000;
  const Tensor tenths = Tensor::full(DType::kFloat32, {kCount}, 0.1);
  const double tenth = 0.1F;
  EXPECT_NEAR(sum(tenths).item() / (kCount * tenth), 1, 1e-6);
  EXPECT_HOLDS(mean(tenths.view_as({kCount / 2, 2}), 0) / tenth, {1, 1});
  const Tensor some = tenths.slice(0, 0, 1'000'000);
  EXPECT_HOLDS(cumsum(some).slice(0, -1, INT64_MAX) / (1e6 * tenth), {1});
  EXPECT_NEAR(var(some + 1000).item(), 0, 1e-7);
}

// Kernels cut long work into pieces, and the last piece is where a rounded size falls short.
TEST(HardInput, LongRowsOfAnyLengthHaveTheirExtremes) {
  constexpr int64_t kRows = 3;
  for (const int64_t length : {65535, 65536, 65537, 100'000, 131'073}) {
    SCOPED_TRACE(length);
    const Tensor x = Tensor::zeros(DType::kFloat32, {kRows, length});
    for (int64_t row = 0; row < kRows; ++row) {
      x.data<float>()[row * length] = static_cast<float>(-1 - row);
      x.data<float>()[((row + 1) * length) - 1] = static_cast<float>(1 + row);
    }
    EXPECT_HOLDS(max(x, 1), {1, 2, 3});
    EXPECT_HOLDS(min(x, 1), {-1, -2, -3});
    EXPECT_HOLDS(argmax(x, 1), Reals(kRows, static_cast<double>(length - 1)));
  }
}

TEST(HardInput, AConvolutionsWindowsNeedNotDivideIntoItsBands) {
  constexpr int64_t kChannels = 512;  // Deep enough for these images to need one to three bands.
  for (const int64_t width : {255, 256, 257, 258, 514, 515}) {
    SCOPED_TRACE(width);
    const Tensor input = Tensor::full(DType::kFloat32, {kChannels, 1, width}, 2);
    const Tensor weight = Tensor::full(DType::kFloat32, {1, kChannels, 1, 1}, 3);
    Tape tape;
    const Tensor output = conv2d(input, weight);
    const std::vector<Tensor> gradients = tape.gradients(sum(output), {input, weight});
    EXPECT_HOLDS(output, Reals(static_cast<size_t>(width), 6 * kChannels));
    EXPECT_HOLDS(min(gradients[0]), {3});
    EXPECT_HOLDS(max(gradients[0]), {3});
    EXPECT_HOLDS(gradients[1], Reals(kChannels, 2 * static_cast<double>(width)));
  }
}

TEST(HardInput, AHugeEmptyTensorTakesNoTime) {
  const Tensor hollow = Tensor::empty(DType::kFloat32, {int64_t{1} << 50, 0});
  EXPECT_HOLDS(sum(sort(softmax(cumsum(exp(hollow), 1)))), {0});
  EXPECT_HOLDS(matmul(transpose(hollow), hollow), {});
  EXPECT_HOLDS(nonzero(hollow)[1], {});
}

}  // namespace
}  // namespace tensan::test
