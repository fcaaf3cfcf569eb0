#include "tests/support/engines.h"
#include "tests/support/errors.h"
#include "tests/support/tensors.h"

namespace tensan::test {
namespace {

using Autograd = EngineTest;
TENSAN_TEST_ON(Autograd, schedulers());

TEST_P(Autograd, FollowsEveryUseOfATensor) {
  const Tensor x = vector_of({1, 2, 3});
  const Tensor unused = vector_of({5});
  Tape tape;
  const Tensor y = x * x;
  const std::vector<Tensor> grads = tape.gradients(sum(y * x + y + 2 * x), {x, y, unused});
  EXPECT_HOLDS(grads[0], {7, 18, 35});
  EXPECT_HOLDS(grads[1], {2, 3, 4});
  EXPECT_HOLDS(grads[2], {0});
}

TEST_P(Autograd, HonoursEachRequest) {
  const Tensor x = vector_of({1, 2});
  const std::array targets = {vector_of({10, 10}), vector_of({10, 10}), vector_of({10, 10})};
  Tape tape;
  const Tensor y = square(x);
  tape.backward(y,
                {{x, {GradRequest::kNull, targets[0]}},
                 {x, {GradRequest::kWrite, targets[1]}},
                 {x, {GradRequest::kAdd, targets[2]}}},
                vector_of({1, -1}));
  EXPECT_HOLDS(targets[0], {10, 10});
  EXPECT_HOLDS(targets[1], {2, -4});
  EXPECT_HOLDS(targets[2], {12, 6});
  EXPECT_HOLDS(tape.gradients(y, {x}, vector_of({0, 1}))[0], {0, 4});
}

TEST_P(Autograd, FollowsViewsAndTheirCopies) {
  const Tensor x = tensor_of({2, 3}, {1, 2, 3, 4, 5, 6});
  const Tensor last_row = x.slice(0, 1, 2);
  Tape tape;
  const Tensor column = x.permute({1, 0}).slice(0, 0, 1).contiguous();
  const Tensor loss = sum(square(column)) + sum((last_row * 10).broadcast_to({4, 3}));
  const std::vector<Tensor> grads = tape.gradients(loss, {x, last_row});
  EXPECT_HOLDS(grads[0], {2, 0, 0, 48, 40, 40});
  EXPECT_HOLDS(grads[1], {48, 40, 40});
}

TEST(Tape, LosesNoTermsOfABroadcastView) {
  const Tensor x = vector_of({0}, DType::kFloat16);
  Tape tape;
  EXPECT_HOLDS(tape.gradients(sum(x.broadcast_to({4096})), {x})[0], {4096});
}

TEST(Tape, StopsAtIntegersAndWhereItIsTold) {
  const Tensor x = vector_of({3, 1, 2});
  Tape tape;
  const Tensor loss = sum(x * stop_gradient(x)) + sum(take(x, argmax(x))) + sum(split(x, 3)[1]);
  EXPECT_HOLDS(tape.gradients(loss, {x})[0], {4, 2, 2});
}

TEST(Tape, SharesTheGradientAmongTiesAsPyTorchDoes) {
  const auto gradient = [](const auto& function) {
    const Tensor x = vector_of({0, 2, 2});
    Tape tape;
    return tape.gradients(sum(function(x)), {x})[0];
  };
  EXPECT_HOLDS(gradient([](const Tensor& x) { return max(x); }), {0, 0.5, 0.5});
  EXPECT_HOLDS(gradient([](const Tensor& x) { return maximum(x, 2); }), {0, 0.5, 0.5});
  EXPECT_HOLDS(gradient([](const Tensor& x) { return relu(x) + abs(x); }), {0, 2, 2});
  EXPECT_HOLDS(gradient([](const Tensor& x) { return clip(x, 0, 2); }), {1, 1, 1});
  EXPECT_HOLDS(gradient([](const Tensor& x) { return prod(x); }), {4, 0, 0});
}

TEST(Tape, RefusesWhatItCannotDifferentiate) {
  const Tensor x = tensor_of({1, 1}, {2});
  const Tensor target = tensor_of({1, 1}, {7});
  Tape tape;
  EXPECT_ERROR(Tape(), "already recording");
  EXPECT_ERROR(x += 1, "add: it cannot overwrite a tensor while a tape is recording");
  const Tensor through_svd = sum(svdvals(x)) + sum(x);
  const Tensor through_complex = sum(abs(cast(x, DType::kComplex128)));
  const Tensor plain = sum(square(x));
  EXPECT_ERROR(tape.backward(through_svd, {{x, {GradRequest::kWrite, target}}}),
               "svd: it has no gradient");
  EXPECT_HOLDS(target, {7});
  EXPECT_ERROR(tape.gradients(through_complex, {x}), "complex128, which has no gradient");
  EXPECT_ERROR(tape.gradients(tile(x, 2), {x}), "expected a result with one element");
  EXPECT_ERROR(tape.gradients(plain, {argmax(x)}),
               "expected source 0 to be float16, float32 or float64");
  x += 1;
  EXPECT_ERROR(tape.gradients(plain, {x}), "square: one of its tensors has been overwritten");
}

}  // namespace
}  // namespace tensan::test
