#include <cmath>

#include "tensan/ops/call.h"
#include "tensan/ops/indexing/indexing.h"
#include "tensan/ops/registry.h"
#include "tensan/ops/sampler.h"
#include "tests/support/engines.h"
#include "tests/support/errors.h"
#include "tests/support/samples.h"

namespace tensan::test {
namespace {

using Floats = std::vector<float>;
using enum GradRequest;

Tensor indices(const std::vector<int64_t>& values) {
  return Tensor::from({std::ssize(values)}, values);
}

Tensor pairs(const Floats& values) { return Tensor::from({std::ssize(values) / 2, 2}, values); }

// Row 2 is named twice, so the first row of `rows` loses.
class IndexCopy : public testing::Test {
 protected:
  const Tensor old = pairs({1, 2, 3, 4, 5, 6});
  const Tensor index = indices({2, 0, 2});
  const Tensor rows = pairs({10, 11, 20, 21, 30, 31});
  const OpCall call{find_op("index_copy"), {old, index, rows}};
  const Tensor incoming = pairs({1, 2, 3, 4, 5, 6});
  const Tensor old_grad = pairs(Floats(6, 100));
  const Tensor rows_grad = pairs(Floats(6, 100));
};

TEST_F(IndexCopy, TheLastEntryWinsAndOldIsUnchanged) {
  EXPECT_EQ(index_copy(old, index, rows).to_vector<float>(), (Floats{20, 21, 3, 4, 30, 31}));
  EXPECT_EQ(old.to_vector<float>(), (Floats{1, 2, 3, 4, 5, 6}));
}

TEST_F(IndexCopy, AnEmptyIndexGivesOld) {
  EXPECT_EQ(index_copy(old, indices({}), pairs({})).to_vector<float>(), old.to_vector<float>());
}

TEST_F(IndexCopy, AnIndexOutOfRangeIsAnErrorAtTheWait) {
  EXPECT_ERROR(index_copy(old, indices({0, 3, 1}), rows).wait(),
               "index_copy: index[1] is 3, which is out of range for an extent of 3");
  EXPECT_ERROR(index_copy(old, indices({0, 1, -1}), rows).wait(), "index[2] is -1");
  const Tensor hollow = Tensor::empty(DType::kFloat32, {int64_t{1} << 50, 0});
  EXPECT_ERROR(index_copy(hollow, indices({-1}), hollow.slice(0, 0, 1)).wait(), "out of range");
}

TEST_F(IndexCopy, BadShapesAreErrorsAtTheCall) {
  EXPECT_ERROR(index_copy(old, indices({0}), rows), "expected new to have shape (1, 2)");
  EXPECT_ERROR(index_copy(old, index.view_as({3, 1}), rows), "at most 1 axis, got shape (3, 1)");
  EXPECT_ERROR(index_copy(Tensor::zeros(DType::kFloat32, {}), index, rows), "at least 1 axis");
}

TEST_F(IndexCopy, GradientWrite) {
  call.run_gradient(call.run(), {incoming}, {{kWrite, old_grad}, {}, {kWrite, rows_grad}});
  EXPECT_EQ(old_grad.to_vector<float>(), (Floats{0, 0, 3, 4, 0, 0}));
  EXPECT_EQ(rows_grad.to_vector<float>(), (Floats{0, 0, 1, 2, 5, 6}));
}

TEST_F(IndexCopy, GradientAdd) {
  call.run_gradient(call.run(), {incoming}, {{kAdd, old_grad}, {}, {kAdd, rows_grad}});
  EXPECT_EQ(old_grad.to_vector<float>(), (Floats{100, 100, 103, 104, 100, 100}));
  EXPECT_EQ(rows_grad.to_vector<float>(), (Floats{100, 100, 101, 102, 105, 106}));
}

TEST_F(IndexCopy, GradientNull) {
  call.run_gradient(call.run(), {incoming}, {{kNull, old_grad}, {}, {kWrite, rows_grad}});
  EXPECT_EQ(old_grad.to_vector<float>(), Floats(6, 100));
  call.run_gradient(call.run(), {incoming}, {{kAdd, old_grad}, {}, {kNull, rows_grad}});
  EXPECT_EQ(rows_grad.to_vector<float>(), (Floats{0, 0, 1, 2, 5, 6}));
}

// Adding and then subtracting, or adding zero, would each change one of these.
TEST_F(IndexCopy, AddLeavesReplacedRowsExactlyAsTheyWere) {
  const Tensor grad = pairs({-0.0F, 1e-30F, 0, 0, 0.1F, -0.0F});
  call.run_gradient(call.run(), {pairs(Floats(6, INFINITY))}, {{kAdd, grad}, {}, {}});
  const Floats result = grad.to_vector<float>();
  EXPECT_EQ(result, (Floats{0, 1e-30F, INFINITY, INFINITY, 0.1F, 0}));
  EXPECT_TRUE(std::signbit(result[0]) && std::signbit(result[5]));
}

TEST_F(IndexCopy, AGradientMayGoToAStridedView) {
  const Tensor wide = Tensor::from({3, 3}, Floats(9, 7));
  call.run_gradient(call.run(), {incoming}, {{kAdd, wide.slice(1, 0, 3, 2)}, {}, {}});
  EXPECT_EQ(wide.to_vector<float>(), (Floats{7, 7, 7, 10, 7, 11, 7, 7, 7}));
}

TEST_F(IndexCopy, BadGradientArgumentsAreErrorsAtTheCall) {
  const auto run = [&](const std::vector<GradTarget>& targets) {
    call.run_gradient(call.run(), {incoming}, targets);
  };
  EXPECT_ERROR(run({{}}), "expected 1 output, as many gradients and 3 targets, got 1, 1 and 1");
  EXPECT_ERROR(run({{kAdd}, {}, {}}), "gradient of old to be float32(3, 2), got an undefined");
  EXPECT_ERROR(run({{}, {kWrite, indices({0, 0, 0})}, {}}),
               "index is int64, which has no gradient");
  EXPECT_ERROR(run({{kWrite, incoming}, {}, {}}), "shares its storage");
  EXPECT_ERROR(run({{kAdd, pairs({0, 0}).broadcast_to({3, 2})}, {}, {}}), "broadcast view");
}

double dot(const Tensor& a, const Tensor& b) {
  return visit<kFloatDTypes>(a.dtype(), [&]<class T> {
    const std::vector<T> x = a.to_vector<T>();
    const std::vector<T> y = b.to_vector<T>();
    double sum = 0;
    for (size_t i = 0; i < x.size(); ++i)
      sum += static_cast<double>(x[i]) * static_cast<double>(y[i]);
    return sum;
  });
}

// The operator is linear, so its gradient is its adjoint: <f(x), g> = <x, gradient(g)>. The
// workers have the smallest stacks allowed, since this gradient once overflowed 512 KiB.
TEST(IndexCopyGradient, IsTheAdjointOnSmallStacks) {
  Engine engine(parse_options("engine=threaded:worker_stack_kb=128"));
  const EngineScope scope(engine);
  const OpRecord& record = find_op("index_copy");
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const std::vector<uint8_t> choices = random_choices(seed);
    Sampler sampler(choices);
    const DType dtype = sampler.dtype(kFloatDTypes);
    const std::vector<Tensor> x = record.sample(sampler, dtype).inputs;
    const OpCall call(record, x);
    const Tensor g = sampler.tensor(dtype, x[0].shape());
    const Tensor old_grad = Tensor::full(dtype, x[0].shape(), 9);
    const Tensor new_grad = Tensor::full(dtype, x[2].shape(), 9);
    call.run_gradient(call.run(), {g}, {{kWrite, old_grad}, {}, {kWrite, new_grad}});
    ASSERT_NEAR(dot(call.run()[0], g), dot(x[0], old_grad) + dot(x[2], new_grad), 1e-9)
        << to_string(call);
  }
}

}  // namespace
}  // namespace tensan::test
