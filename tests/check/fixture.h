// What the tests of the audit's verdicts share.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <span>
#include <string_view>
#include <vector>

#include "tensan/check/check.h"
#include "tensan/operator.h"
#include "tests/support/alone.h"

namespace tensan::test {

inline std::span<const float> floats_in(const KernelArgs& args) {
  return args.inputs[0].elements<float>();
}
inline std::span<float> floats_out(const KernelArgs& args) {
  return args.outputs[0].elements<float>();
}

inline void copy_each(const KernelArgs& args) {
  for (size_t i = 0; i < floats_in(args).size(); ++i) floats_out(args)[i] = floats_in(args)[i];
}

// A correct operator that copies a vector, for each test to change.
class AuditOfCopy : public testing::Test {
 protected:
  void expect_pass() const { EXPECT_TRUE(check_operator(record, options)); }

  void expect_failure(std::string_view pattern,
                      const char* settings = "stack_trace_depth=0") const {
    const Outcome outcome = run_alone(settings, [&] {
      if (!check_operator(record, options)) std::exit(1);
    });
    EXPECT_TRUE(outcome.exited_with(1));
    EXPECT_TRUE(outcome.says(pattern));
  }

  // Its only case is a vector of kCount values that differ.
  template <int64_t kCount>
  static Sample vector_of(Sampler& sampler, DType dtype) {
    return {{sampler.tensor_of(dtype, {kCount}, Sampler({}).values(kCount, 1, 2))}};
  }

  OpRecord record = {.name = "copy",
                     .inputs = {{"x"}},
                     .dtypes = {DType::kFloat32},
                     .infer = same_shape,
                     .kernel = copy_each,
                     .reference = copy_each,
                     .sample = vector_of<5>};
  CheckOptions options = {.cases = 1, .size = 0};
};

}  // namespace tensan::test
