// What the audit says of the rarer faults. sanitizers/specimens/operators has the common ones.

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <span>
#include <string_view>
#include <vector>

#include "tensan/check/check.h"
#include "tensan/diag/error.h"
#include "tensan/operator.h"
#include "tests/support/alone.h"
#include "tests/support/errors.h"

namespace tensan::test {
namespace {

void triple_each(const KernelArgs& args) {
  const auto x = args.inputs[0].elements<float>();
  for (size_t i = 0; i < x.size(); ++i) args.outputs[0].elements<float>()[i] = 3 * x[i];
}

void store_tripled(const GradientArgs& args, size_t left_out = SIZE_MAX) {
  const auto grad = args.output_grads[0].elements<float>();
  for (size_t i = 0; i < grad.size(); ++i) {
    if (i != left_out) args.input_grads[0].store(i, 3 * grad[i]);
  }
}

// A correct operator, for each test to spoil.
class AuditVerdict : public testing::Test {
 protected:
  Outcome audit(const char* check) const {
    return run_alone("stack_trace_depth=0", [&] {
      if (!check_operator(record, {.cases = 1, .size = 0, .only = {check}})) std::exit(1);
    });
  }

  void expect_failure(const char* check, std::string_view pattern) const {
    const Outcome outcome = audit(check);
    EXPECT_TRUE(outcome.exited_with(1));
    EXPECT_TRUE(outcome.says(pattern));
  }

  OpRecord record = {.name = "triple",
                     .inputs = {{"x"}},
                     .dtypes = {DType::kFloat32},
                     .infer = same_shape,
                     .kernel = triple_each,
                     .gradient = [](const GradientArgs& args) { store_tripled(args); },
                     .reference = triple_each,
                     .sample = [](Sampler& sampler, DType dtype) -> Sample {
                       return {{sampler.tensor_of(dtype, {16}, std::vector<double>(16, 1.5))}};
                     }};
};

TEST_F(AuditVerdict, IsSilentOnTheUnspoiltOperator) {
  EXPECT_TRUE(check_operator(
      record, {.cases = 1,
               .size = 0,
               .only = {"garbage", "values", "gradients", "arguments", "allocations"}}));
}

TEST_F(AuditVerdict, BlamesAGeneratorThatThrows) {
  record.sample = [](Sampler&, DType) -> Sample { throw Error("no idea"); };
  expect_failure("values", "the generator of triple made no valid arguments: no idea");
}

TEST_F(AuditVerdict, BlamesAKernelThatRefusesValidArguments) {
  record.kernel = [](const KernelArgs&) { throw Error("too odd"); };
  expect_failure("values", "the kernel refused arguments that the generator made: ~too odd");
}

TEST_F(AuditVerdict, BlamesAReferenceThatRefusesThem) {
  record.reference = [](const KernelArgs&) { throw Error("too odd"); };
  expect_failure("values", "the reference refused arguments that the kernel took: ~too odd");
}

TEST_F(AuditVerdict, BlamesAGradientThatRefusesThem) {
  record.gradient = [](const GradientArgs&) { throw Error("too odd"); };
  expect_failure("gradients", "the gradient refused arguments that the kernel took: ~too odd");
}

TEST_F(AuditVerdict, BlamesAGradientThatCannotAdd) {
  record.gradient = [](const GradientArgs& args) {
    if (args.input_grads[0].request == GradRequest::kAdd) throw Error("cannot add");
    store_tripled(args);
  };
  expect_failure("gradients", "under the requests .kAdd., the gradient fails: ~cannot add");
}

// Element 7 is not among those that are tried singly.
TEST_F(AuditVerdict, FindsTheOneWrongElementOfAGradient) {
  record.gradient = [](const GradientArgs& args) {
    store_tripled(args, 7);
    args.input_grads[0].store(7, 300 * args.output_grads[0].elements<float>()[7]);
  };
  expect_failure("gradients", "wrong-gradient.~\\[7\\] is ~, but finite differences give");
}

TEST_F(AuditVerdict, BlamesAGradientThatLeavesAnElementUnwritten) {
  record.gradient = [](const GradientArgs& args) { store_tripled(args, 7); };
  expect_failure("garbage", "\\[7\\] is ~depending on what it held before a request to write");
}

TEST_F(AuditVerdict, BlamesAKernelThatKeepsState) {
  record.kernel = [](const KernelArgs& args) {
    static float calls = 0;
    triple_each(args);
    args.outputs[0].elements<float>()[2] = ++calls;
  };
  expect_failure("garbage", "out\\[2\\] is ~with nothing changed.*keep state between calls");
}

TEST_F(AuditVerdict, BlamesARefusalWithoutAMessage) {
  record.infer = [](std::span<const TensorSpec> inputs, const Params& params) {
    if (inputs[0].shape.rank() != 1) throw Error("");
    return same_shape(inputs, params);
  };
  expect_failure("arguments", "invalid arguments were refused without a message");
}

TEST_F(AuditVerdict, BlamesAKernelThatNeverRecoversFromHavingNoMemory) {
  record.kernel = [](const KernelArgs& args) {
    static bool is_busy = false;
    if (is_busy) throw Error("still busy");
    is_busy = true;
    void* const volatile scratch = operator new(8);
    operator delete(scratch);
    is_busy = false;
    triple_each(args);
  };
  expect_failure("allocations", "after calls that ran out of memory, the next one fails: ~busy");
}

TEST_F(AuditVerdict, SaysHowAChildEndedThatLeftNoReport) {
  record.kernel = [](const KernelArgs&) { raise(SIGKILL); };
  expect_failure("values", "the audit of triple ended with signal 9.*failed for triple.x=");
}

TEST_F(AuditVerdict, DoesNotPassAKernelThatExitsWithZero) {
  record.kernel = [](const KernelArgs&) { _exit(0); };
  expect_failure("values", "the audit of triple ended with status 0");
}

TEST_F(AuditVerdict, IsNotGivenUnderBadOptions) {
  EXPECT_ERROR(check_operator(record, {.size = -1}), "expected a size from 0 to");
  EXPECT_ERROR(check_operator(record, {.size = INT64_MAX}), "expected a size from 0 to");
  EXPECT_ERROR(check_operator(record, {.timeout_s = 1e7}), "expected a timeout from 0 to");
}

}  // namespace
}  // namespace tensan::test
