#include "tensan/ops/dispatch.h"

#include <functional>
#include <new>

#include "tests/support/errors.h"

namespace tensan::internal {
namespace {

OpRecord complete_record() {
  const auto nothing = [](const KernelArgs& /*args*/) {};
  return {.name = "Op_2",
          .inputs = {{"x"}, {"at", InputRole::kIndex}, {"rest", InputRole::kData, Arity::kMany}},
          .outputs = {"values", "places"},
          .dtypes = {DType::kBool},
          .infer = same_shape,
          .kernel = nothing,
          .reference = nothing,
          .sample = [](Sampler& /*sampler*/, DType /*dtype*/) { return Sample(); }};
}

// What validate() says of a complete record after `change`.
std::string verdict_after(const std::function<void(OpRecord&)>& change) {
  OpRecord record = complete_record();
  change(record);
  const std::string message = test::message_of([&] { validate(record); });
  const std::string start = "the record of operator '" + record.name + "' ";
  return message.starts_with(start) ? message.substr(start.size()) : message;
}

TEST(Dispatch, SaysWhatARecordLacks) {
  using R = OpRecord&;
  const std::string name = "needs a name of letters, digits and underscores";
  EXPECT_EQ(verdict_after([](R r) { r.name = ""; }), name);
  EXPECT_EQ(verdict_after([](R r) { r.name = "a-b"; }), name);
  EXPECT_EQ(verdict_after([](R r) { r.dtypes = {}; }), "needs `dtypes`");
  EXPECT_EQ(verdict_after([](R r) { r.infer = nullptr; }), "needs `infer`");
  EXPECT_EQ(verdict_after([](R r) { r.kernel = nullptr; }), "needs a `kernel`");
  EXPECT_EQ(verdict_after([](R r) { r.reference = nullptr; }), "needs a `reference` or a `verify`");
  EXPECT_EQ(verdict_after([](R r) { r.sample = nullptr; }), "needs a `sample` generator");
  EXPECT_EQ(verdict_after([](R r) { r.inputs[0].arity = Arity::kOptional; }),
            "needs a first input that is not optional");
  EXPECT_EQ(verdict_after([](R r) { r.inputs[1].arity = Arity::kMany; }),
            "needs its input of Arity::kMany to be the last");

  const std::string valid = "(nothing was thrown)";
  EXPECT_EQ(verdict_after([](R r) { r.inputs.clear(); }), valid);
  EXPECT_EQ(verdict_after([](R r) { r.inputs[1].arity = Arity::kOptional; }), valid);
  const auto verify_instead = [](R r) {
    r.reference = nullptr;
    r.verify = [](const VerifyArgs& /*args*/) { return std::optional<std::string>(); };
  };
  EXPECT_EQ(verdict_after(verify_instead), valid);
}

TEST(Dispatch, NamesOperands) {
  const OpRecord record = complete_record();
  std::string inputs;
  for (size_t i = 0; i < 4; ++i) inputs += input_name(record, i) + " ";
  EXPECT_EQ(inputs, "x at rest[0] rest[1] ");
  EXPECT_EQ(output_name(record, 1, 2), "places");
  EXPECT_EQ(output_name(record, 0, 1), "result");
  EXPECT_EQ(output_name(record, 2, 3), "result[2]");
}

TEST(Dispatch, SameShapeIgnoresInputsThatAreLeftOut) {
  std::vector<TensorSpec> inputs = {
      {DType::kInt32, {2, 3}}, {DType::kBool, {2, 3}}, {DType::kBool, {4}, /*present=*/false}};
  EXPECT_EQ(same_shape(inputs, {}), std::vector{inputs[0]});
  inputs[2].present = true;
  EXPECT_ERROR(same_shape(inputs, {}), "expected inputs of one shape, got (2, 3) and (4,)");
  inputs.erase(inputs.begin() + 1);
  EXPECT_ERROR(same_shape(inputs, {}), "expected inputs of one shape, got (2, 3) and (4,)");
}

TEST(Dispatch, SkipsAKernelOnlyIfItHasNothingToWriteOrCheck) {
  static int calls = 0;
  // The lengths are those of the data, the index and two outputs.
  const auto runs = [](bool skip_if_empty, const std::array<int64_t, 4>& lengths) {
    OpRecord record = complete_record();
    record.skip_if_empty = skip_if_empty;
    const auto spec = [&](size_t i) { return TensorSpec{DType::kInt32, {lengths[i]}}; };
    const std::array inputs = {InputView{spec(0)}, InputView{spec(1)}};
    const std::array outputs = {OutputView{spec(2)}, OutputView{spec(3)}};
    calls = 0;
    run_kernel(record, [](const KernelArgs& /*args*/) { ++calls; }, {inputs, outputs, {}});
    return calls == 1;
  };
  EXPECT_TRUE(runs(false, {0, 0, 0, 0}));
  EXPECT_FALSE(runs(true, {0, 0, 0, 0}));
  EXPECT_FALSE(runs(true, {1, 0, 0, 0}));
  EXPECT_TRUE(runs(true, {0, 1, 0, 0}));
  EXPECT_TRUE(runs(true, {0, 0, 1, 0}));
  EXPECT_TRUE(runs(true, {0, 0, 0, 1}));
}

TEST(Dispatch, AnExceptionBecomesAnErrorWithTheOperatorsName) {
  const auto message_for = [](const auto& exception) {
    return test::message_of([&] { in_operator(complete_record(), [&] { throw exception; }); });
  };
  EXPECT_EQ(message_for(Error("refused")), "Op_2: refused");
  EXPECT_EQ(message_for(std::bad_alloc()), "Op_2: out of memory");
  EXPECT_EQ(message_for(std::out_of_range("too far")), "Op_2: too far");
}

}  // namespace
}  // namespace tensan::internal
