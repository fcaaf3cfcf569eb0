#include "tensan/ops/call.h"

#include <array>

#include "tensan/check/compare.h"
#include "tensan/ops/indexing/indexing.h"
#include "tensan/ops/registry.h"
#include "tensan/ops/support/staging.h"
#include "tests/support/engines.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

Tensor floats(const Shape& shape) { return Tensor::zeros(DType::kFloat32, shape); }

TEST(Registry, FindsEveryOperatorByName) {
  EXPECT_EQ(all_ops().size(), 90);
  for (const OpRecord& record : all_ops()) EXPECT_EQ(&find_op(record.name), &record);
  EXPECT_ERROR(find_op("indexcopy"), "unknown operator 'indexcopy'; did you mean 'index_copy'?");
}

TEST(Registry, TakesOnlyCompleteRecordsWithNewNames) {
  const auto variant = [](const auto& change) {
    OpRecord record = find_op("exp");
    record.name = "own_exp";
    change(record);
    return record;
  };
  EXPECT_ERROR(register_op(variant([](OpRecord& r) { r.reference = nullptr; })),
               "'own_exp' needs a `reference` or a `verify`");
  EXPECT_ERROR(register_op(variant([](OpRecord& r) { r.sample = nullptr; })),
               "needs a `sample` generator");
  EXPECT_ERROR(register_op(variant([](OpRecord& r) { r.name = "own exp"; })),
               "needs a name of letters");
  EXPECT_ERROR(register_op(find_op("exp")), "'exp' is built in");
  EXPECT_TRUE(registered_ops().empty());
  const OpRecord* const record = &register_op(variant([](OpRecord&) {}));
  EXPECT_EQ(&find_op("own_exp"), record);
  EXPECT_ERROR(register_op(*record), "registered already");
}

TEST(Params, ReadListsWordsAndNoneAsTheyAreWritten) {
  const auto parsed = [](const char* name, const char* assignment) {
    Params params;
    params.parse(assignment, find_op(name).params);
    return to_string(params.all()[0].value);
  };
  EXPECT_EQ(parsed("sum", "axis=(0, -2)"), "0,-2");
  EXPECT_EQ(parsed("sum", "axis=None"), "none");
  EXPECT_EQ(parsed("reshape", "newshape=()"), "");
  EXPECT_EQ(parsed("split", "indices_or_sections=[3]"), "3,");
  EXPECT_EQ(parsed("pad", "pad_width=((1,2),(3,4))"), "1,2,3,4");
  EXPECT_EQ(parsed("conv2d", "padding=same"), "same");
  EXPECT_EQ(parsed("multibox_prior", "sizes=1,.5"), "1,0.5");
  EXPECT_ERROR(parsed("sum", "axis=0,,1"), "expected axis to be a list of integers, got '0,,1'");
  EXPECT_ERROR(parsed("sum", "axis=0.5"), "expected axis to be a list of integers");
  EXPECT_ERROR(parsed("softmax", "axis=0,1"), "expected axis to be a 64-bit integer");
  EXPECT_ERROR(parsed("qr", "mode=raw"),
               "expected mode to be one of reduced, complete, r, got 'raw'");
}

TEST(OpCall, ChecksInputsFromTheRecord) {
  const Tensor index = Tensor::zeros(DType::kInt32, {1});
  EXPECT_ERROR(OpCall(find_op("index_copy"), {index}),
               "expected 3 inputs (old, index, new), got 1");
  EXPECT_ERROR(index_copy(floats({1}), floats({1}), floats({1})),
               "index_copy: expected the dtype of index to be int32 or int64, got float32");
  EXPECT_ERROR(index_copy(floats({1}), index, index),
               "new to have the dtype of old, float32, got int32");
  EXPECT_ERROR(index_copy(floats({1}), index, {}), "new is an undefined tensor");
  EXPECT_ERROR(OpCall(find_op("svd"), {floats({1, 1})}).run_gradient({}, {}, {}),
               "svd: it has no gradient");

  Engine other;
  const EngineScope scope(other);
  EXPECT_ERROR(index_copy(floats({1}), index, floats({1})), "belong to different engines");
}

TEST(OpCall, ChecksParametersFromTheRecord) {
  const auto call = [](const Params& params) {
    return to_string(OpCall(find_op("bipartite_matching"), {floats({1, 2})}, params));
  };
  EXPECT_EQ(call({{"threshold", 2}}),
            "bipartite_matching(scores=float32(1, 2), threshold=2, is_ascend=false, topk=-1)");
  EXPECT_ERROR(call({}), "parameter threshold is required");
  EXPECT_ERROR(call({{"treshold", 1}}), "did you mean 'threshold'?");
  EXPECT_ERROR(call({{"threshold", 1}, {"threshold", 2}}), "given twice");
  EXPECT_ERROR(call({{"threshold", 1}, {"topk", 1.5}}), "topk to be a 64-bit integer, got '1.5'");
}

using AsyncOps = EngineTest;
TENSAN_TEST_ON(AsyncOps, schedulers());

TEST_P(AsyncOps, ReturnAtOnceAndDependOnTheirInputs) {
  const Tensor rows = floats({1});
  const Tensor index = Tensor::zeros(DType::kInt64, {1});
  Completion release = push_held(engine, {.writes = {rows.var()}});
  const auto set = [&](float value) {
    engine.push({.writes = {rows.var()}}, [rows, value] { *rows.data<float>() = value; });
  };
  set(1);
  const Tensor result = index_copy(index_copy(floats({2}), index, floats({1})), index, rows);
  set(2);
  release.done();
  EXPECT_EQ(result.to_vector<float>(), (std::vector<float>{1, 0}));
}

TEST(Compare, NoticesAKernelThatDisagreesWithItsReference) {
  OpRecord faulty = find_op("index_copy");
  faulty.kernel = [](const KernelArgs& args) {
    std::ranges::copy(args.inputs[0].bytes(), args.outputs[0].data);
  };
  const OpCall call(faulty,
                    {floats({3}), Tensor::from<int32_t>({}, {2}), Tensor::from<float>({1}, {1.5})});
  EXPECT_TRUE(contains(internal::compare_with_reference(call).value_or(internal::Finding{}).message,
                       "out[2] is 0, but the reference has 1.5"));
}

// Writing back allocates and may throw, which during another exception would end the process.
TEST(StagedOutput, IsWrittenBackUnlessAnExceptionEndsItsScope) {
  using Elements = std::array<float, 4>;
  for (const internal::AxisSet last_axes : {internal::AxisSet{0}, internal::only_axis(0)}) {
    Elements elements = {};
    const OutputView view = {{DType::kFloat32, {2, 2}},
                             reinterpret_cast<std::byte*>(elements.data())};
    const auto kernel = [&](bool fails) {
      const internal::Sink<double> sink(view, last_axes);
      for (int64_t i = 0; i < 4; ++i) sink[i] = 7;
      if (fails) throw Error("half done");
    };
    EXPECT_ERROR(kernel(true), "half done");
    EXPECT_EQ(elements, Elements());
    kernel(false);
    EXPECT_EQ(elements, (Elements{7, 7, 7, 7}));
  }
}

}  // namespace
}  // namespace tensan::test
