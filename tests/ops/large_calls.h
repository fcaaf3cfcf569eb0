// Calls of every built-in operator on large operands, in any dtype and layout.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tensan/ops/registry.h"
#include "tensan/tensan.h"

namespace tensan::test {

struct LargeInput {
  Shape shape;
  int64_t index_bound = 0;   // If it is not 0, the input holds indices below it.
  bool is_dominant = false;  // Whether to add to each matrix's diagonal.
};

struct LargeCall {
  std::vector<LargeInput> inputs;
  Params params = {};
  // The scratch memory that docs/operators.md allows it beyond a constant, in bytes for each
  // element of its largest operand.
  double bytes_per_element = 0;
};

// The largest operand has about side * side elements. `side` is a multiple of 128.
std::vector<LargeCall> large_calls(const OpRecord& record, int64_t side);

enum class Layout : uint8_t { kDense, kTransposed, kReversedWithGaps, kBroadcast };

struct Variant {
  DType dtype;
  Layout layout;
};
std::string to_string(const Variant& variant);

// Its narrowest dtype, and each kind of view.
std::vector<Variant> variants_of(const OpRecord& record);

OpCall make_call(const OpRecord& record, const LargeCall& call, const Variant& variant);

// The values are multiples of 1/8 from -1 to 1, or small integers.
Tensor patterned(DType dtype, const Shape& shape);

// Zeros for each input that has a gradient. Empty if there is none.
std::vector<GradTarget> gradient_targets(const OpCall& call);

// A test for each built-in operator.
class EachOperator : public testing::TestWithParam<size_t> {
 public:
  static auto all() { return testing::Range<size_t>(0, all_ops().size()); }
  static std::string name_of(const testing::TestParamInfo<size_t>& info) {
    return all_ops()[info.param].name;
  }

 protected:
  const OpRecord& record = all_ops()[GetParam()];
};

}  // namespace tensan::test
