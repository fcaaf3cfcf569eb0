// Correct operators that a naive audit would report. Like many users', they have only float32.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tensan/check/check.h"
#include "tensan/operator.h"

namespace tensan::test {
namespace {

void expect_silence(OpRecord record) {
  record.dtypes = {DType::kFloat32};
  EXPECT_TRUE(
      check_operator(record, {.cases = 300, .size = 20000, .only = {"values", "gradients"}}));
}

// Kinks, jumps, ties and cancellation, with no wider dtype for the finite differences.
TEST(AuditIsSilent, OnBuiltInOperatorsInSinglePrecision) {
  for (const char* name :
       {"sort", "max", "relu", "floor", "log", "clip", "var", "log_softmax", "layer_norm"}) {
    SCOPED_TRACE(name);
    expect_silence(find_op(name));
  }
}

template <class Total>
void sum_as(const KernelArgs& args) {
  const auto x = args.inputs[0].elements<float>();
  args.outputs[0].elements<float>()[0] =
      static_cast<float>(std::accumulate(x.begin(), x.end(), Total{0}));
}

TEST(AuditIsSilent, OnANaiveSumOfTermsThatCancel) {
  expect_silence(
      {.name = "naive_sum",
       .inputs = {{"x"}},
       .dtypes = {},
       .infer = [](std::span<const TensorSpec> inputs,
                   const Params&) { return std::vector<TensorSpec>{{inputs[0].dtype, {}}}; },
       .kernel = sum_as<float>,
       .reference = sum_as<double>,
       .sample = [](Sampler& sampler, DType dtype) -> Sample {
         const int64_t half = sampler.shape(1, 1)[0];
         std::vector<double> values = sampler.values(half, 0, 0.01);
         for (int64_t i = 0; i < half; ++i) values.push_back(-values[static_cast<size_t>(i)]);
         return {{sampler.tensor_of(dtype, {2 * half}, values)}};
       }});
}

}  // namespace
}  // namespace tensan::test
