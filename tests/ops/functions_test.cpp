// Each free function reaches its operator with its arguments in the right places. The audit and the
// comparison with NumPy and PyTorch cover the operators themselves.

#include <hwy/targets.h>

#include <numbers>

#include "tensan/check/compare.h"
#include "tensan/ops/registry.h"
#include "tests/support/errors.h"
#include "tests/support/samples.h"
#include "tests/support/tensors.h"

namespace tensan::test {
namespace {

Tensor one_to_six() { return tensor_of({2, 3}, {1, 2, 3, 4, 5, 6}); }

TEST(Functions, Elementwise) {
  const Tensor x = vector_of({-1, 4});
  EXPECT_HOLDS((1 - -x) * x / 2 + power(2, x), {0.5, 26});
  EXPECT_HOLDS(where(less(x, 0), 7, sqrt(x)), {7, 2});
  EXPECT_HOLDS(clip(x, Tensor(), 3), {-1, 3});
  EXPECT_HOLDS(gelu(x), {-0.158655254, 3.999873315});
  EXPECT_HOLDS(gelu(x, GeluApproximation::kTanh), {-0.158808009, 3.999929754});
  EXPECT_HOLDS(vector_of({127, -128}, DType::kInt8) + 1, {-128, -127});
  EXPECT_EQ((Tensor::zeros(DType::kInt64, {}) + INT64_MAX).to_vector<int64_t>()[0], INT64_MAX);
  EXPECT_ERROR(vector_of({1}, DType::kInt32) * 0.5,
               "expected the number to be a value of int32, got 0.5");
}

TEST(Functions, InPlace) {
  const Tensor x = one_to_six();
  x.slice(1, 0, 3, 2) *= vector_of({10, 100});
  x += x;
  EXPECT_HOLDS(x, {20, 4, 600, 80, 10, 1200});
  EXPECT_ERROR(x -= x.slice(0, 0, 1), "out and x2 are different views of one storage");
  EXPECT_ERROR(vector_of({1}) += x, "expected out to be float64(2, 3), got float64(1,)");
  EXPECT_ERROR(OpCall(find_op("cumsum"), {x}, {{"axis", 0}}).run_into({x}),
               "it cannot run in place");
}

TEST(Functions, Reductions) {
  const Tensor x = one_to_six();
  EXPECT_EQ(sum(x).item(), 21);
  EXPECT_HOLDS(mean(x, 0), {2.5, 3.5, 4.5});
  EXPECT_EQ(prod(x, {0, -1}, /*keepdims=*/true).shape(), Shape({1, 1}));
  EXPECT_HOLDS(concatenate({min(x, 1), var(x, 1, false, 1), logsumexp(x * 0, 0)}),
               {1, 4, 1, 1, std::numbers::ln2, std::numbers::ln2, std::numbers::ln2});
  EXPECT_HOLDS(argmin(-x, 1), {2, 2});
  EXPECT_HOLDS(cumsum(x, 0), {1, 2, 3, 5, 7, 9});
}

TEST(Functions, LayoutAndIndexing) {
  const Tensor x = one_to_six();
  const Tensor index = vector_of({2, -1}, DType::kInt32);
  EXPECT_HOLDS(slice(transpose(x), 0, {}, {}, -2), {3, 6, 1, 4});
  EXPECT_HOLDS(split_at(x, {1}, 1)[1], {2, 3, 5, 6});
  EXPECT_HOLDS(pad(vector_of({1, 2, 3}), {2, 1}, PadMode::kReflect), {3, 2, 1, 2, 3, 2});
  EXPECT_HOLDS(tril(x) + triu(x, 2) + broadcast_to(vector_of({0}), {2, 3}), {1, 0, 3, 4, 5, 0});
  EXPECT_HOLDS(take(x, index, 1, TakeMode::kClip), {3, 1, 6, 4});
  EXPECT_HOLDS(take_along_axis(x, reshape(index, {2, 1})), {3, 6});
  EXPECT_HOLDS(index_add(x, abs(index), tensor_of({2, 2}, {1, 2, 3, 4}), 1, 10),
               {1, 22, 13, 4, 45, 36});
  EXPECT_HOLDS(nonzero(one_hot(abs(index)))[1], {2, 1});
  EXPECT_HOLDS(sort(-x, 0), {-4, -5, -6, -1, -2, -3});
  EXPECT_HOLDS(argsort(vector_of({NAN, 0, -0.0, -1})), {3, 1, 2, 0});
  EXPECT_HOLDS(topk(x, 1, 1, /*largest=*/false).values, {1, 4});
}

TEST(Functions, Network) {
  const Tensor x = one_to_six();
  const Tensor image = reshape(x, {1, 2, 3});
  const Tensor ones = vector_of({1, 1, 1});
  EXPECT_HOLDS(linear(ones, x, vector_of({10, 20})), {16, 35});
  EXPECT_HOLDS(conv2d(image, tensor_of({1, 1, 1, 2}, {1, 10}), {},
                      {.stride = {2, 1}, .padding = {0, 1}, .dilation = 2}),
               {20, 31, 2});
  EXPECT_HOLDS(max_pool2d(image, 2, {.ceil_mode = true}), {5, 6});
  EXPECT_HOLDS(avg_pool2d(image, 2, {.padding = 1, .count_include_pad = false}), {1, 2.5, 4, 5.5});
  EXPECT_HOLDS(softmax(x, 0) - exp(log_softmax(x, 0)), Reals(6, 0));
  EXPECT_HOLDS(batch_norm(x, ones, ones * 3, ones * 2, ones, false, 1), {1, 2, 3, 4, 5, 6});
  EXPECT_HOLDS(batch_norm_step(x, ones, ones, {}, {}, 0.5).running_var, {2.75, 2.75, 2.75});
  EXPECT_HOLDS(layer_norm(transpose(x), 2, {}, {}, 0), {-1, 1, -1, 1, -1, 1});
  EXPECT_HOLDS(cross_entropy(x * 0, vector_of({0, 1}, DType::kInt64),
                             {.ignore_index = 1, .reduction = Reduction::kNone}),
               {std::log(3), 0});
  EXPECT_HOLDS(smooth_l1_loss(x, ones, Reduction::kSum, 2), {10.25});
}

TEST(Functions, LinearAlgebra) {
  const Tensor a = tensor_of({2, 2}, {4, 2, 2, 5});
  const Tensor b = vector_of({8, 12});
  EXPECT_HOLDS(matmul(a, solve(a, b)), {8, 12});
  EXPECT_HOLDS(cholesky(a, /*upper=*/true), {2, 1, 0, 2});
  EXPECT_HOLDS(solve_triangular(a, b, /*upper=*/false), {2, 1.6});
  EXPECT_HOLDS(inv(a) - pinv(a), Reals(4, 0));
  EXPECT_HOLDS(det(a) - exp(slogdet(a).logabsdet), {0});
  EXPECT_HOLDS(lu(a).l, {1, 0, 0.5, 1});
  EXPECT_HOLDS(matmul(qr(a).q, qr(a, QrMode::kR).r), {4, 2, 2, 5});
  EXPECT_HOLDS(eigh(triu(a), /*upper=*/true).values - sort(cast(eig(a).values, DType::kFloat64)),
               {0, 0});
  EXPECT_HOLDS(lstsq(a, b).x, {1, 2});
}

// The audit sees only the instruction set that this machine prefers.
TEST(VectorKernels, AreRightOnEachInstructionSet) {
  for (int64_t targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets & -targets);
    hwy::GetChosenTarget().Update(hwy::SupportedTargets());
    for (const char* name : {"divide", "sqrt", "exp", "log", "tanh", "sigmoid", "sum", "min",
                             "softmax", "layer_norm"}) {
      for (uint64_t seed = 0; seed < 40; ++seed) {
        const std::vector<uint8_t> choices = random_choices(seed);
        Sampler sampler(choices);
        const auto finding =
            internal::compare_with_reference(internal::sample_call(find_op(name), sampler));
        ASSERT_FALSE(finding) << hwy::TargetName(targets & -targets) << ": " << finding->message;
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace tensan::test
