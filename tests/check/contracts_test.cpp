// What a record may state of its kernel, and that the audit allows no more than that.

#include <bit>
#include <cmath>

#include "tensan/ops/tape.h"
#include "tensan/tensan.h"
#include "tests/check/fixture.h"

namespace tensan::test {
namespace {

using AuditOfContracts = AuditOfCopy;

// Rounds to that many bits after the point.
template <int kBits>
float narrowed(float value) {
  int exponent = 0;
  const float fraction = std::frexp(value, &exponent);
  return std::ldexp(std::rint(std::ldexp(fraction, kBits + 1)), exponent - kBits - 1);
}

template <int kBits>
void copy_narrowed(const KernelArgs& args) {
  std::ranges::transform(floats_in(args), floats_out(args).begin(), narrowed<kBits>);
}

TEST_F(AuditOfContracts, AllowsTheWorkingPrecisionAndNoCoarserOne) {
  record.sample = vector_of<64>;
  record.accuracy = Accuracy::kElementwise;
  record.kernel = copy_narrowed<10>;
  expect_failure("working_precision = WorkingPrecision::kFloat16 in the record");
  record.working_precision = WorkingPrecision::kFloat16;
  expect_pass();

  record.kernel = copy_narrowed<7>;
  expect_failure("working_precision = WorkingPrecision::kBFloat16 in the record");
  record.working_precision = WorkingPrecision::kBFloat16;
  expect_pass();
  record.kernel = copy_narrowed<4>;
  expect_failure("wrong-result");

  record.accuracy = Accuracy::kAccumulated;
  record.kernel = [](const KernelArgs& args) {
    copy_narrowed<7>(args);
    floats_out(args)[0] *= 1.1F;
  };
  expect_failure("wrong-result");
}

template <int kPercent>
void scale_gradient(const GradientArgs& args) {
  const auto given = args.output_grads[0].elements<float>();
  for (size_t i = 0; i < given.size(); ++i)
    args.input_grads[0].store(i, narrowed<7>(given[i] * kPercent / 100));
}

TEST_F(AuditOfContracts, ChecksTheGradientOfANarrowKernel) {
  record.kernel = copy_narrowed<7>;
  record.working_precision = WorkingPrecision::kBFloat16;
  record.gradient = scale_gradient<100>;
  expect_pass();
  record.gradient = scale_gradient<125>;
  expect_failure("wrong-gradient");
}

template <int kErrorInMillionths>
void copy_by_workers(const KernelArgs& args) {
  const float error = current_engine().options().workers > 1 ? kErrorInMillionths * 1e-6F : 0;
  std::ranges::transform(floats_in(args), floats_out(args).begin(),
                         [&](float value) { return value * (1 + error); });
}

TEST_F(AuditOfContracts, AllowsOnlyTheLastBitsToVaryWithThreads) {
  options.only = {"schedulers"};
  record.kernel = copy_by_workers<1>;
  expect_failure("rounding_varies_with_threads = true in the record");
  record.rounding_varies_with_threads = true;
  expect_pass();
  record.kernel = copy_by_workers<100000>;
  expect_failure("wrong-result");
}

template <uintptr_t kBytes>
void copy_if_aligned(const KernelArgs& args) {
  for (const void* data : {static_cast<const void*>(args.inputs[0].data),
                           static_cast<const void*>(args.outputs[0].data)}) {
    if (std::bit_cast<uintptr_t>(data) % kBytes != 0) std::abort();
  }
  copy_each(args);
}

TEST_F(AuditOfContracts, GivesTheAlignmentAndNoMore) {
  record.kernel = copy_if_aligned<128>;
  expect_failure("a larger .alignment_bytes in the record");
  record.alignment_bytes = 64;
  expect_failure("a larger .alignment_bytes in the record");
  record.alignment_bytes = 128;
  expect_pass();
}

template <size_t kBytesPast>
void copy_reading_past(const KernelArgs& args) {
  const volatile std::byte* const end = args.inputs[0].data + args.inputs[0].size_bytes();
  for (size_t i = 0; i < kBytesPast; ++i) [[maybe_unused]]
    const std::byte unused = end[i];
  copy_each(args);
}

TEST_F(AuditOfContracts, GivesThePaddingAndNotAByteMore) {
  record.kernel = copy_reading_past<16>;
  expect_failure("a larger .readable_padding_bytes in the record");
  record.readable_padding_bytes = 16;
  expect_pass();
  record.kernel = copy_reading_past<17>;
  expect_failure("read past its end");
}

TEST_F(AuditOfContracts, ThePaddingMayNotBeWrittenOrUsed) {
  record.readable_padding_bytes = 16;
  record.kernel = [](const KernelArgs& args) {
    copy_each(args);
    args.outputs[0].data[args.outputs[0].size_bytes()] = {};
  };
  expect_failure("written past its end");
  record.kernel = [](const KernelArgs& args) {
    copy_each(args);
    floats_out(args)[0] += std::to_integer<int>(args.inputs[0].data[20]) > 127 ? 1.0F : 0.0F;
  };
  options.only = {"garbage"};
  expect_failure("depending on memory outside the operands");
}

TEST_F(AuditOfContracts, ACallKeepsThePromisesForAnyTensor) {
  record.alignment_bytes = 256;
  record.readable_padding_bytes = 64;
  record.kernel = [](const KernelArgs& args) {
    copy_reading_past<64>(args);
    copy_if_aligned<256>(args);
  };
  const Tensor odd = Tensor::from<float>({4}, {1, 2, 3, 4}).slice(0, 1, 4);
  EXPECT_EQ(OpCall(record, {odd}).run()[0].to_vector<float>(), (std::vector<float>{2, 3, 4}));
}

class AuditOfSavedOutputs : public AuditOfCopy {
 protected:
  AuditOfSavedOutputs() {
    record.outputs = {"y", "kept"};
    record.infer = [](std::span<const TensorSpec> inputs, const Params&) {
      return std::vector{inputs[0], inputs[0]};
    };
    record.reference = record.kernel = [](const KernelArgs& args) {
      for (const OutputView& output : args.outputs)
        copy_each({args.inputs, {&output, 1}, args.params});
    };
    record.gradient = [](const GradientArgs& args) {
      const auto given = args.output_grads[0].elements<float>();
      for (size_t i = 0; i < given.size(); ++i) args.input_grads[0].store(i, given[i]);
    };
  }
};

TEST_F(AuditOfSavedOutputs, GivesThemNoGradient) {
  expect_failure(R"(saved_outputs = ."kept". in the record)");
  record.saved_outputs = {"kept"};
  expect_pass();
  record.gradient = scale_gradient<125>;
  expect_failure("wrong-gradient");
}

TEST_F(AuditOfSavedOutputs, ATapeRefusesAResultThatDependsOnOne) {
  record.saved_outputs = {"kept"};
  const Tensor x = Tensor::from<float>({2}, {1, 2});
  Tape tape;
  const std::vector<Tensor> outputs = OpCall(record, {x}).run();
  const Tensor allowed = sum(outputs[0]);
  const Tensor refused = sum(outputs[1]);
  EXPECT_EQ(tape.gradients(allowed, {x})[0].to_vector<float>(), (std::vector<float>{1, 1}));
  EXPECT_THROW(tape.gradients(refused, {x}), Error);
}

TEST_F(AuditOfSavedOutputs, NonsenseIsRefused) {
  const auto is_refused = [&](const auto& change) {
    OpRecord changed = record;
    change(changed);
    EXPECT_THROW(check_operator(changed, options), Error);
  };
  is_refused([](OpRecord& each) { each.saved_outputs = {"other"}; });
  is_refused([](OpRecord& each) { each.saved_outputs = {"y", "kept"}; });
  is_refused([](OpRecord& each) { each.alignment_bytes = 48; });
  is_refused([](OpRecord& each) { each.readable_padding_bytes = 4097; });
}

}  // namespace
}  // namespace tensan::test
