// Narrow dtypes and views go through blocks. They must give what dense, wide operands give.

#include "tensan/check/compare.h"
#include "tests/ops/large_calls.h"
#include "tests/support/samples.h"
#include "tests/support/tensors.h"

namespace tensan::test {
namespace {

// The outputs, and then the gradients.
std::vector<Tensor> all_results(const OpCall& call) {
  std::vector<Tensor> results = call.run();
  const std::vector<GradTarget> targets = gradient_targets(call);
  if (targets.empty()) return results;
  std::vector<Tensor> grads;
  for (const Tensor& output : results) grads.push_back(patterned(output.dtype(), output.shape()));
  call.run_gradient(results, grads, targets);
  for (const GradTarget& target : targets) {
    if (target.tensor.defined()) results.push_back(target.tensor);
  }
  return results;
}

OpCall dense_and_wide(const OpCall& call) {
  std::vector<Tensor> inputs(call.inputs().begin(), call.inputs().end());
  for (Tensor& input : inputs) {
    if (input.defined()) input = input.contiguous();
    if (input.defined() && input.dtype() == DType::kUint8) input = cast(input, DType::kInt64);
    if (input.defined() && input.dtype() == DType::kFloat16) input = cast(input, DType::kFloat32);
  }
  return {call.record(), inputs, call.params()};
}

testing::AssertionResult is_nearly(const Tensor& actual, const Tensor& wide, double tolerance) {
  const Reals got = reals_in(actual);
  const Reals wanted = reals_in(cast(wide, actual.dtype()));
  if (!kFloatDTypes.contains(real_dtype(actual.dtype()))) tolerance = 0;
  double scale = 0;
  for (const double value : wanted)
    scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || std::abs(got[i] - wanted[i]) <= tolerance * scale ||
        (std::isnan(got[i]) && std::isnan(wanted[i]))) {
      continue;
    }
    return testing::AssertionFailure()
           << "element " << i << " is " << got[i] << ", not " << wanted[i];
  }
  return testing::AssertionSuccess();
}

using LargeViews = EachOperator;
INSTANTIATE_TEST_SUITE_P(Of, LargeViews, EachOperator::all(), EachOperator::name_of);

TEST_P(LargeViews, GiveWhatDenseWideOperandsGive) {
  constexpr int64_t kSide = 384;  // A tensor has several tiles, and the last is not full.
  for (const LargeCall& large : large_calls(record, kSide)) {
    for (const Variant& variant : variants_of(record)) {
      const OpCall call = make_call(record, large, variant);
      SCOPED_TRACE(to_string(call) + ", " + to_string(variant));
      const std::vector<Tensor> actual = all_results(call);
      const std::vector<Tensor> expected = all_results(dense_and_wide(call));
      for (size_t i = 0; i < actual.size(); ++i) {
        const bool is_half = actual[i].dtype() == DType::kFloat16;
        EXPECT_TRUE(is_nearly(actual[i], expected[i], is_half ? 1e-2 : 1e-5)) << "result " << i;
      }
    }
  }
}

std::vector<std::byte> bytes_in(const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.spec().size_bytes());
  tensor.copy_to(bytes);
  return bytes;
}

TEST_P(LargeViews, GiveTheSameBitsOnAnyNumberOfThreads) {
  const auto results_under = [&](const char* options) {
    Engine engine(parse_options(options));
    const EngineScope scope(engine);
    std::vector<std::vector<std::byte>> results;
    for (const LargeCall& large : large_calls(record, 384)) {
      for (const Tensor& result : all_results(make_call(record, large, variants_of(record)[2])))
        results.push_back(bytes_in(result));
    }
    return results;
  };
  EXPECT_TRUE(results_under("engine=naive") == results_under("engine=threaded:workers=5"));
}

// Random data makes a long product zero.
TEST(LongRows, HaveTheProductOfTheOthersAsTheirGradient) {
  constexpr int64_t kLength = 40'000;
  const Tensor x = Tensor::full(DType::kFloat32, {kLength, 2}, 1);
  x.slice(0, 0, 1) *= vector_of({2, 3}, DType::kFloat32);
  x.slice(0, -1, kLength) *= vector_of({5, 0}, DType::kFloat32);
  Tape tape;
  const Tensor product = prod(x, 0);
  const Tensor gradient = tape.gradients(sum(product), {x})[0];
  EXPECT_HOLDS(product, {10, 0});
  EXPECT_HOLDS(take(gradient, vector_of({0, kLength / 2.0, -1}, DType::kInt32), 0),
               {5, 0, 10, 0, 2, 3});
}

TEST(LongRows, KeepTheirSpecialValuesFromTileToTile) {
  constexpr int64_t kLength = 300'000;
  const Tensor x = Tensor::full(DType::kFloat16, {4, kLength}, -INFINITY);
  const auto set = [&](int64_t row, int64_t column, double value) {
    x.data<Float16>()[(row * kLength) + column] = Float16(value);
  };
  for (const int64_t column : {100'000, 290'000}) {
    set(1, column, 1);
    set(2, column, INFINITY);
    set(3, column, NAN);
  }
  set(3, 5, INFINITY);
  EXPECT_HOLDS(argmax(x, 1), {0, 100'000, 100'000, 100'000});
  EXPECT_HOLDS(max(x, 1), {-INFINITY, 1, INFINITY, NAN});
  EXPECT_HOLDS(logsumexp(x, 1), {-INFINITY, 1 + std::log(2), INFINITY, NAN}, 1e-3);
  EXPECT_HOLDS(softmax(x).slice(1, 100'000, 100'001), {NAN, 0.5, NAN, NAN});
}

// The audit gives kernels dense copies of what the sampler makes, so it never sees these paths.
using SampledViews = EachOperator;
INSTANTIATE_TEST_SUITE_P(Of, SampledViews, EachOperator::all(), EachOperator::name_of);

TEST_P(SampledViews, GiveWhatTheirCopiesGive) {
  const OpRecord on_copies = record;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const std::vector<uint8_t> choices = random_choices(seed);
    Sampler sampler(choices);
    const OpCall call = internal::sample_call(record, sampler);
    SCOPED_TRACE(to_string(call));
    const std::vector<Tensor> actual = all_results(call);
    const std::vector<Tensor> expected =
        all_results({on_copies, {call.inputs().begin(), call.inputs().end()}, call.params()});
    for (size_t i = 0; i < actual.size(); ++i) {
      const bool is_half = actual[i].dtype() == DType::kFloat16;
      ASSERT_TRUE(is_nearly(actual[i], expected[i], is_half ? 2e-3 : 1e-5)) << "result " << i;
    }
  }
}

}  // namespace
}  // namespace tensan::test
