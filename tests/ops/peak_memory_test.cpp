// The memory that an operator takes beside its operands, counted in bytes.

#include "tensan/tensor/pool.h"
#include "tests/ops/large_calls.h"
#include "tests/support/tensors.h"

namespace tensan::test {
namespace {

constexpr double kConstantBytes = 1.5 * (1 << 20);

// Whatever `work` takes from the pool and gives back is in the pool's cache afterwards. So if that
// starts out empty, its size is at least the peak. The current engine must run tasks at once.
double scratch_bytes(const std::function<void()>& work) {
  // A block that fills the cache by itself pushes out all the others.
  constexpr size_t kFillingBytes = size_t{255} << 20;
  const auto filling_block = [] { return internal::PoolBlock(kFillingBytes); };
  filling_block();
  const internal::PoolBlock taken_back = filling_block();
  EXPECT_EQ(internal::pool_cached_bytes(), 0);
  work();
  return static_cast<double>(internal::pool_cached_bytes());
}

struct OneThread {
  Engine engine{parse_options("engine=naive")};
  EngineScope scope{engine};
};

class PeakMemory : public EachOperator, OneThread {};
INSTANTIATE_TEST_SUITE_P(Of, PeakMemory, EachOperator::all(), EachOperator::name_of);

TEST_P(PeakMemory, StaysWithinItsBound) {
  constexpr int64_t kSide = 1024;
  for (const LargeCall& large : large_calls(record, kSide)) {
    // The pool rounds a block up by as much as a quarter.
    const double bound = kConstantBytes + (1.25 * large.bytes_per_element * kSide * kSide);
    for (const Variant& variant : variants_of(record)) {
      std::vector<Tensor> outputs;
      const OpCall call = make_call(record, large, variant);
      SCOPED_TRACE(to_string(call) + ", " + to_string(variant));
      EXPECT_LE(
          scratch_bytes([&] {
            outputs =
                OpCall(record, {call.inputs().begin(), call.inputs().end()}, large.params).run();
          }),
          bound);
      outputs[0].wait();
      const std::vector<GradTarget> targets = gradient_targets(call);
      if (targets.empty()) continue;
      EXPECT_LE(scratch_bytes([&] { call.run_gradient(outputs, outputs, targets); }), bound)
          << "in the gradient";
      for (const GradTarget& target : targets) {
        if (target.tensor.defined()) target.tensor.wait();
      }
    }
  }
}

TEST(ScratchBytes, SeesTheDenseCopyThatAKernelOfYourOwnIsPromised) {
  const OneThread one_thread;
  OpRecord own = find_op("sum");
  own.kernel = [](const KernelArgs& args) {
    const std::span<const float> x = args.inputs[0].elements<float>();
    args.outputs[0].elements<float>()[0] = args.inputs[0].strides == nullptr ? x.back() : -1;
  };
  const Tensor x = vector_of({1, 2}, DType::kFloat32).broadcast_to({1 << 20, 2});
  EXPECT_GE(scratch_bytes([&] { EXPECT_HOLDS(OpCall(own, {x}).run()[0], {2}); }), 8 << 20);
}

TEST(ScratchBytes, AreFewForAnUpdateOfAViewInPlace) {
  const OneThread one_thread;
  const Tensor x = Tensor::zeros(DType::kFloat32, {1 << 20, 2});
  EXPECT_LE(scratch_bytes([&] { x.slice(1, 1, 2) += 1; }), kConstantBytes);
  EXPECT_HOLDS(sum(x, 0), {0, 1 << 20});
}

TEST(ScratchBytes, AreFewForATapesGradientOfAReducedBroadcast) {
  const OneThread one_thread;
  constexpr int64_t kRepeats = 1 << 19;
  const Tensor x = vector_of({0, 2});
  const Tensor view = x.broadcast_to({kRepeats, 2});
  const auto expect_gradient = [&](const auto& reduce, const Reals& expected) {
    Tape tape;
    EXPECT_LE(scratch_bytes([&] { EXPECT_HOLDS(tape.gradients(sum(reduce()), {x})[0], expected); }),
              kConstantBytes);
  };
  expect_gradient([&] { return sum(view); }, {kRepeats, kRepeats});
  expect_gradient([&] { return mean(view, 0) * vector_of({3, 5}); }, {3, 5});
  expect_gradient([&] { return max(view); }, {0, 1});
  expect_gradient([&] { return var(view); }, {-1, 1});
  expect_gradient([&] { return logsumexp(view, 0); }, {1, 1});
}

}  // namespace
}  // namespace tensan::test
