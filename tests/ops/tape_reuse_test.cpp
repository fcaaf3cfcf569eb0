// Reusing a tape after its first backward pass, and losses that are partly computed off the tape.
// The gradient must be right or be refused, and never silently lack a term.

#include <thread>

#include "tensan/ops/registry.h"
#include "tensan/tensor/lineage.h"
#include "tests/support/engines.h"
#include "tests/support/errors.h"
#include "tests/support/tensors.h"

namespace tensan::test {
namespace {

constexpr const char* kNoRecord = "source 0 through a tensor that this tape has no record of";
constexpr const char* kSecondOrder = "there are no gradients of gradients";

Tensor slope_of(Tape& tape, const Tensor& loss, const Tensor& w) {
  return tape.gradients(loss, {w})[0];
}

// A constant that counts its living instances.
Tensor counted_one(std::atomic<int>& alive) {
  auto value = std::make_unique<double>(1);
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(value.get(), 1));
  ++alive;
  return Tensor::wrap(DType::kFloat64, {1}, bytes, [&alive, owned = std::move(value)] { --alive; });
}

using KeptTape = EngineTest;
TENSAN_TEST_ON(KeptTape, schedulers());

TEST_P(KeptTape, TrainsWithUpdatesInPlace) {
  const Tensor w = vector_of({4096});
  const Tensor velocity = vector_of({0});
  Tape tape;
  for (int step = 0; step < 12; ++step) {
    tape.backward(sum(square(w)), {{w, {GradRequest::kAdd, velocity}}});
    w -= 0.25 * velocity;
    velocity *= 0;
  }
  EXPECT_HOLDS(w, {1});
}

TEST_P(KeptTape, TrainsWithANewParameterInEachStep) {
  Tensor w = vector_of({4096});
  Tape tape;
  for (int step = 0; step < 12; ++step) w = w - 0.25 * slope_of(tape, sum(square(w)), w);
  EXPECT_HOLDS(w, {1});
}

TEST_P(KeptTape, TrainsTwoModelsInTurn) {
  const Tensor a = vector_of({1});
  const Tensor b = vector_of({1});
  Tape tape;
  for (int step = 0; step < 2; ++step) {
    const Tensor shared = b * 1;
    a += slope_of(tape, sum(a * shared), a);
    b += slope_of(tape, sum(a * shared), b);
  }
  EXPECT_HOLDS(concatenate({a, b}), {5, 8});
}

TEST_P(KeptTape, CarriesRunningStatisticsFromStepToStep) {
  const Tensor x = tensor_of({2, 1}, {-1, 1});
  const Tensor w = vector_of({1});
  BatchNormStep norm = {{}, vector_of({0}), vector_of({1})};
  Tape tape;
  for (int step = 0; step < 3; ++step) {
    norm = batch_norm_step(x * w, norm.running_mean, norm.running_var, {}, {}, 0.5, 0);
    w += slope_of(tape, sum(norm.out * x) + sum(w), w);
  }
  EXPECT_HOLDS(w, {4});
}

TEST(TapeMemory, DoesNotGrowWithTheSteps) {
  std::atomic<int> alive = 0;
  Engine engine(parse_options("engine=naive"));
  const EngineScope scope(engine);
  Tensor w = vector_of({1});
  Tensor total = vector_of({0});
  Tape tape;
  for (int step = 0; step < 300; ++step) {
    const Tensor loss = sum(w * counted_one(alive));
    total = total + loss;
    w = w - slope_of(tape, loss, w);
    ASSERT_LE(alive, 12) << step;
  }
  EXPECT_HOLDS(w, {-299});
  for (int step = 0; step < 300; ++step) sum(w * counted_one(alive));  // No backward pass follows.
  EXPECT_LE(alive, 100);
}

TEST(TapeMemory, ALineageForgetsTheDeadAndKeepsTheLiving) {
  Engine engine(parse_options("engine=naive"));
  const EngineScope scope(engine);
  const Tensor w = vector_of({1});
  Tensor state = w * 1;
  const std::weak_ptr<const internal::Lineage> first = internal::snapshot_of(state).lineage;
  for (int step = 0; step < 500; ++step) state = state + 1;
  EXPECT_TRUE(first.expired());
  Tape tape;
  EXPECT_ERROR(slope_of(tape, sum(state * w), w), kNoRecord);
}

TEST(TapeReuse, DifferentiatesEarlierResultsAgainAndInNewLosses) {
  const Tensor w = vector_of({3});
  Tape tape;
  const Tensor first = sum(square(w));
  EXPECT_HOLDS(slope_of(tape, first, w), {6});
  const Tensor cube = w * w * w;
  const Tensor idle = sum(w * 5);
  for (int step = 0; step < 20; ++step) EXPECT_HOLDS(slope_of(tape, sum(cube * 2), w), {54});
  EXPECT_HOLDS(slope_of(tape, first, w), {6});
  EXPECT_HOLDS(slope_of(tape, first + sum(cube), w), {33});
  EXPECT_ERROR(slope_of(tape, idle + first, w), kNoRecord);
  w -= 1;
  EXPECT_ERROR(slope_of(tape, sum(cube * w), w), "has been overwritten since it was recorded");
  EXPECT_HOLDS(slope_of(tape, sum(stop_gradient(cube) * w), w), {27});
}

TEST(TapeReuse, RefusesGradientsOfGradients) {
  const Tensor w = vector_of({3});
  const Tensor x = vector_of({2});
  Tape tape;
  const Tensor product = w * x;
  const Tensor loss = sum(square(product));
  const Tensor slope = slope_of(tape, loss, w);
  const Tensor by_x = slope_of(tape, loss, x);
  EXPECT_ERROR(slope_of(tape, loss + sum(square(slope)), w), kSecondOrder);
  EXPECT_ERROR(slope_of(tape, loss + sum(square(by_x)), w), kSecondOrder);
  EXPECT_ERROR(tape.gradients(loss + sum(slope), {w, slope}), kSecondOrder);
  EXPECT_ERROR(slope_of(tape, slope, w), kSecondOrder);
  EXPECT_ERROR(slope_of(tape, sum(square(w - slope)), w), kSecondOrder);
  EXPECT_HOLDS(slope_of(tape, sum(w * stop_gradient(slope)), w), {24});
  EXPECT_HOLDS(slope_of(tape, sum(w * (x + sign(by_x))), w), {3});

  const OpCall call(find_op("square"), {w});
  const Tensor by_hand = vector_of({0});
  call.run_gradient(call.run(), {x}, {{GradRequest::kWrite, by_hand}});
  EXPECT_ERROR(slope_of(tape, sum(by_hand * w), w), kSecondOrder);
  Tape second;
  EXPECT_ERROR(slope_of(second, sum(slope * w), w), kSecondOrder);
}

TEST(Unrecorded, OperatorsBeforeTheTapeAreRefusedIfTheyReadASource) {
  const Tensor w = vector_of({3, 4});
  const Tensor data = vector_of({1, 2}) * 2;
  const Tensor unused = vector_of({1});
  const Tensor frozen = stop_gradient(w) + cast(argsort(w), DType::kFloat64);
  const std::array early = {square(w),
                            cast(cast(w, DType::kFloat32), DType::kFloat64),
                            w.slice(0, -1, -3, -1).contiguous(),
                            svdvals(w.view_as({1, 2})),
                            abs(cast(w, DType::kComplex128)),
                            (w * 2).slice(0, 0, 1)};
  Tape tape;
  for (const Tensor& each : early) {
    EXPECT_ERROR(slope_of(tape, sum(each), w), kNoRecord);
    EXPECT_ERROR(slope_of(tape, sum(each * w), w), kNoRecord);
  }
  const std::vector<Tensor> slopes = tape.gradients(sum((data + frozen) * w), {w, unused});
  EXPECT_HOLDS(slopes[0], {5, 9});
  EXPECT_HOLDS(slopes[1], {0});
}

TEST(Unrecorded, ASourceMayHaveBeenInitialisedFromAnother) {
  const Tensor a = vector_of({3});
  const Tensor b = a * 2;
  Tape tape;
  EXPECT_HOLDS(concatenate(tape.gradients(sum(a * b), {a, b})), {6, 3});
  EXPECT_ERROR(tape.gradients(sum(b), {a, b}), kNoRecord);
}

TEST(Unrecorded, OtherThreadsTasksAndTapesAreRefused) {
  const Tensor w = vector_of({3});
  Tape tape;
  Tensor elsewhere;
  std::thread([&] { elsewhere = square(w); }).join();
  EXPECT_ERROR(slope_of(tape, sum(elsewhere * w), w), kNoRecord);

  const Tensor done = vector_of({0});
  w.engine().push({.writes = {done.var()}}, [&] { elsewhere = square(w); });
  done.wait();
  EXPECT_ERROR(slope_of(tape, sum(elsewhere * w), w), kNoRecord);

  auto older = std::make_unique<Tape>();
  elsewhere = square(w);
  EXPECT_HOLDS(slope_of(*older, sum(elsewhere), w), {6});
  auto newer = std::make_unique<Tape>();
  older.reset();
  EXPECT_HOLDS(slope_of(*newer, sum(w * 2), w), {2});
  newer.reset();
  EXPECT_ERROR(slope_of(tape, sum(elsewhere * w), w), kNoRecord);
  EXPECT_HOLDS(slope_of(tape, sum(square(w)), w), {6});
}

TEST(Unrecorded, WritesInPlaceAreRefusedIfTheyReadASource) {
  const Tensor w = vector_of({3});
  Tape tape;
  slope_of(tape, sum(w), w);
  const Tensor out = vector_of({1, 1});
  out.slice(0, 0, 1) += w;
  out.slice(0, 1, 2) *= 2;
  EXPECT_ERROR(slope_of(tape, sum(out * w), w), kNoRecord);
  OpCall(find_op("negative"), {vector_of({1, 2})}).run_into({out});
  EXPECT_HOLDS(slope_of(tape, sum(out * w), w), {-3});
  OpCall(find_op("tile"), {w}, {{"reps", 2}}).run_into({out});
  EXPECT_ERROR(slope_of(tape, sum(out * w), w), kNoRecord);
  const Tensor loss = sum(square(w));
  loss *= 2;
  EXPECT_ERROR(slope_of(tape, loss, w), kNoRecord);
}

TEST(Unrecorded, AResultThatTheTapeNeverSawIsRefused) {
  const Tensor w = vector_of({3});
  const Tensor early = sum(square(w));
  Tape tape;
  EXPECT_ERROR(slope_of(tape, early, w), kNoRecord);
  EXPECT_ERROR(slope_of(tape, vector_of({square(w).item()}), w), "was not computed by an operator");
  EXPECT_HOLDS(slope_of(tape, w, w), {1});
  EXPECT_HOLDS(slope_of(tape, stop_gradient(early), w), {0});
  w += 1;
  EXPECT_ERROR(slope_of(tape, early * 2, w), kNoRecord);
}

}  // namespace
}  // namespace tensan::test
