// The audit tolerates some wrong-looking results. These tests check that each tolerance has a
// limit.

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <new>
#include <numeric>

#include "tensan/diag/error.h"
#include "tests/check/fixture.h"

namespace tensan::test {
namespace {

template <class Total, bool kIsMean = false>
void add_up(const KernelArgs& args) {
  const auto x = floats_in(args);
  const Total total = std::accumulate(x.begin(), x.end(), Total{0});
  floats_out(args)[0] = static_cast<float>(kIsMean ? total / static_cast<Total>(x.size()) : total);
}

// Off by `kPerMille` thousandths at a tie only, so that moving the inputs hides the fault.
template <int kPerMille, bool kIsMean = false>
void add_up_badly(const KernelArgs& args) {
  add_up<double, kIsMean>(args);
  if (floats_in(args)[0] == floats_in(args)[1]) floats_out(args)[0] *= 1 + (kPerMille / 1000.0F);
}

template <int64_t kCount>
Sample equal_terms(Sampler& /*sampler*/, DType dtype) {
  return {{Tensor::full(dtype, {kCount}, 1.1)}};
}

class AuditOfSums : public AuditOfCopy {
 protected:
  AuditOfSums() {
    options.only = {"values"};
    record.infer = [](std::span<const TensorSpec> inputs, const Params&) {
      return std::vector<TensorSpec>{{inputs[0].dtype, {}}};
    };
    record.reference = add_up<double>;
    record.sample = equal_terms<50000>;
  }
};

TEST_F(AuditOfSums, ExcusesTheRoundingOfEqualTerms) {
  record.kernel = add_up<float>;
  expect_pass();
  record.sample = equal_terms<1000000>;
  expect_pass();
  record.kernel = add_up<float, true>;
  record.reference = add_up<double, true>;
  expect_pass();
}

TEST_F(AuditOfSums, ExcusesTheRoundingOfLargeIntegersThatCancel) {
  record.dtypes = {DType::kInt64};
  record.infer = [](std::span<const TensorSpec>, const Params&) {
    return std::vector<TensorSpec>{{DType::kFloat64, {}}};
  };
  record.kernel = [](const KernelArgs& args) {
    const auto x = args.inputs[0].elements<int64_t>();
    args.outputs[0].elements<double>()[0] =
        static_cast<double>(x[0]) + static_cast<double>(x[1]) + static_cast<double>(x[2]);
  };
  record.reference = [](const KernelArgs& args) { args.outputs[0].elements<double>()[0] = 100; };
  record.sample = [](Sampler&, DType) -> Sample {
    return {{Tensor::from<int64_t>({3}, {INT64_MAX, 100, -INT64_MAX})}};
  };
  expect_pass();
  record.sample = [](Sampler&, DType) -> Sample {
    return {{Tensor::from<int64_t>({3}, {1 << 30, 101, -(1 << 30)})}};
  };
  expect_failure("wrong-result.out is 101");
}

TEST_F(AuditOfSums, ExcusesNoMoreThanRoundingCanDo) {
  record.kernel = add_up_badly<10>;
  expect_failure("wrong-result.out is 55550");
}

TEST_F(AuditOfSums, ExcusesLessInAShorterSum) {
  record.kernel = add_up_badly<1>;
  record.sample = equal_terms<1000>;
  expect_failure("wrong-result.out is 1101");
}

TEST_F(AuditOfSums, ScalesItsExcuseForAMean) {
  record.kernel = add_up_badly<10, true>;
  record.reference = add_up<double, true>;
  expect_failure("wrong-result.out is 1.11");
}

using AuditExcuses = AuditOfCopy;

TEST_F(AuditExcuses, DoNotCoverTheRestOfAnExactComplexNumberWithANaN) {
  using Complex = std::complex<float>;
  options.only = {"values"};
  record.accuracy = Accuracy::kExact;
  record.dtypes = {DType::kComplex64};
  record.sample = equal_terms<1>;
  record.kernel = [](const KernelArgs& args) { args.outputs[0].elements<Complex>()[0] = {NAN, 1}; };
  record.reference = [](const KernelArgs& args) {
    args.outputs[0].elements<Complex>()[0] = {NAN, 2};
  };
  expect_failure("wrong-result");
}

// 100 * |x|, with the given slope at 0.
template <int kAtZero>
void give_a_kink(OpRecord& record) {
  record.kernel = record.reference = [](const KernelArgs& args) {
    floats_out(args)[0] = 100 * std::abs(floats_in(args)[0]);
  };
  record.gradient = [](const GradientArgs& args) {
    const float x = args.inputs[0].elements<float>()[0];
    const float at_zero = kAtZero < 0 ? std::numeric_limits<float>::infinity() : kAtZero;
    const float slope = x == 0 ? at_zero : std::copysign(100.0F, x);
    args.input_grads[0].store(0, slope * args.output_grads[0].elements<float>()[0]);
  };
  record.sample = [](Sampler& sampler, DType dtype) -> Sample {
    return {{Tensor::full(dtype, {1}, sampler.coin() ? 1 : 0)}};
  };
}

TEST_F(AuditExcuses, CoverAKinkOnlyUpToItsSlopes) {
  options = {.cases = 10, .size = 0, .only = {"gradients"}};
  give_a_kink<50>(record);
  expect_pass();
  give_a_kink<1000>(record);
  expect_failure("wrong-gradient.~but no slope on either side or nearby is steeper than");
  give_a_kink<-1>(record);
  expect_failure("wrong-gradient.~inf, but no slope");
}

void pass_gradient_on(const GradientArgs& args, float factor) {
  const auto grad = args.output_grads[0].elements<float>();
  for (size_t i = 0; i < grad.size(); ++i) args.input_grads[0].store(i, factor * grad[i]);
}

TEST_F(AuditExcuses, DoNotCoverAGradientWhoseNeighboursAreRefused) {
  options.only = {"gradients"};
  record.sample = equal_terms<20>;
  record.kernel = [](const KernelArgs& args) {
    if (std::ranges::max(floats_in(args)) > 1.102F) throw Error("out of range");
    copy_each(args);
  };
  record.gradient = [](const GradientArgs& args) { pass_gradient_on(args, 2); };
  expect_failure("wrong-gradient.~but finite differences give");
}

TEST_F(AuditExcuses, DoNotCoverAGradientThatGivesUpWithoutMemory) {
  options.only = {"allocations"};
  record.gradient = [](const GradientArgs& args) {
    void* const volatile scratch = operator new(8, std::nothrow);
    pass_gradient_on(args, scratch != nullptr ? 1 : 0);
    operator delete(scratch);
  };
  expect_failure("there is no error, and the result is wrong");
}

using AuditOfNothing = AuditOfCopy;

TEST_F(AuditOfNothing, FailsIfEveryInputIsEmpty) {
  record.infer = [](std::span<const TensorSpec> inputs, const Params&) {
    return std::vector<TensorSpec>{{inputs[0].dtype, {}}};
  };
  record.kernel = record.reference = add_up<float>;
  record.sample = equal_terms<0>;
  expect_failure("nothing-checked.no check tested copy");
}

TEST_F(AuditOfNothing, FailsIfEveryOutputIsNaN) {
  record.sample = [](Sampler&, DType dtype) -> Sample { return {{Tensor::full(dtype, {2}, NAN)}}; };
  expect_failure("nothing-checked.*'values' got no case with an output that is not NaN");
}

TEST_F(AuditOfNothing, FailsIfNoGradientCouldBeCompared) {
  record.gradient = [](const GradientArgs& args) { pass_gradient_on(args, 2); };
  record.sample = [](Sampler&, DType dtype) -> Sample { return {{Tensor::full(dtype, {2}, 1e6)}}; };
  expect_failure("nothing-checked.*'gradients' got no case in which a gradient could be compared");
  options.skip = {"gradients"};
  expect_pass();
}

TEST_F(AuditOfNothing, FailsIfNoCheckApplies) {
  options.only = {"gradients", "in-place"};
  expect_failure("nothing-checked.no check that was asked for applies to copy: gradients .the");
}

TEST_F(AuditOfNothing, GivesARareCheckACaseHoweverFewThereAre) {
  record.infer = [](std::span<const TensorSpec> inputs, const Params& params) {
    if (inputs[0].shape.rank() != 1) throw Error("");
    return same_shape(inputs, params);
  };
  expect_failure("check 'arguments' failed");
}

}  // namespace
}  // namespace tensan::test
