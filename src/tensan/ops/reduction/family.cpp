#include "tensan/ops/reduction/family.h"

namespace tensan::internal {

Specs reduction_result(const TensorSpec& input, const Params& params, DType dtype) {
  return {{dtype, reduced(input.shape, listed_axes(input.shape, params), params.flag("keepdims"))}};
}

InputView with_axes_kept(const InputView& result, const Backward& args) {
  const Shape& shape = args.inputs[0].shape;
  return {{result.dtype, reduced(shape, listed_axes(shape, args.params), true)}, result.data};
}

void reduce_plainly(const KernelArgs& args,
                    Number (*reduce)(const std::vector<Number>& terms, const Params& params)) {
  const InputView& input = args.inputs[0];
  int64_t next = 0;
  for (const auto& group : groups_along(input.shape, listed_axes(input.shape, args.params))) {
    std::vector<Number> terms;
    for (const int64_t index : group) terms.push_back(get(input, index));
    put(args.outputs[0], next++, reduce(terms, args.params));
  }
}

Sample sample_reduction(Sampler& sampler, const Tensor& input) {
  Sample sample = {{input}, {{"keepdims", sampler.coin()}}};
  if (sampler.one_in(4)) return sample;
  std::vector<int64_t> axes;
  for (int axis = 0; axis < input.shape().rank(); ++axis) {
    if (sampler.coin()) axes.push_back(sampler.coin() ? axis - input.shape().rank() : axis);
  }
  sample.params.set("axis", axes.size() == 1 ? ParamValue(axes[0]) : ParamValue(axes));
  return sample;
}

void add_reduction(OpList& list, OpRecord&& record) {
  record.inputs = {{"a"}};
  record.strided = StridedViews::kInputsAndTargets;
  record.params.insert(record.params.begin(),
                       {ParamSpec::optional("axis", ParamType::kIntegers), {"keepdims", false}});
  record.sample_invalid = [](Sampler& sampler, DType dtype) -> Sample {
    const std::vector<int64_t> axes = {0, sampler.coin() ? -2 : 2};
    return {{sampler.tensor(dtype, {2, 3})}, {{"axis", axes}}};
  };
  list.add(std::move(record));
}

Tensor call_reduction(const char* name, const Tensor& a, const IntList& axis, bool keepdims) {
  return call_op(name, {a}, {{"axis", axis.list}, {"keepdims", keepdims}});
}

void add_reduction_ops(OpList& list) {
  add_sums(list);
  add_extremes(list);
  add_spreads(list);
}

}  // namespace tensan::internal
