// What the reductions share.
#pragma once

#include "tensan/ops/int_list.h"
#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/plain.h"
#include "tensan/ops/support/rows.h"

namespace tensan::internal {

inline Rows rows_of(const TensorSpec& input, const Params& params) {
  return {input.shape, listed_axes(input.shape, params)};
}

Specs reduction_result(const TensorSpec& input, const Params& params, DType dtype);

// A view of a reduction's result, or of its gradient, that broadcasts against the input.
InputView with_axes_kept(const InputView& result, const Backward& args);

// The operands of a backward pass: the input as `x`, and its gradient as `out`.
inline RowOperands gradient_rows(const Backward& args) {
  return {.axes = rows_of(args.inputs[0], args.params).axes,
          .x = &args.inputs[0],
          .out = &args.targets[0]};
}

// For reference kernels: applies `reduce` to the elements that go into each result.
void reduce_plainly(const KernelArgs& args,
                    Number (*reduce)(const std::vector<Number>& terms, const Params& params));

Sample sample_reduction(Sampler& sampler, const Tensor& input);

// Adds the record, with the input and the parameters that all reductions share.
void add_reduction(OpList& list, OpRecord&& record);

Tensor call_reduction(const char* name, const Tensor& a, const IntList& axis, bool keepdims);

void add_sums(OpList& list);
void add_extremes(OpList& list);
void add_spreads(OpList& list);

}  // namespace tensan::internal
