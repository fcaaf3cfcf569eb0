#include "tensan/ops/step.h"

#include <algorithm>

#include "tensan/ops/dispatch.h"
#include "tensan/tensor/access.h"
#include "tensan/tensor/storage.h"

namespace tensan::internal {

Step::Step(const OpCall& step_call, const std::vector<Tensor>& step_outputs, int64_t step_round)
    : call(step_call), round(step_round) {
  // The step makes its own views of the outputs, so that is_needed() can tell its references
  // from other code's.
  for (const Tensor& output : step_outputs)
    outputs.push_back(TensorAccess::view(output, output.shape(), output.strides(), 0));
  for (const Tensor& input : call.inputs())
    inputs.push_back(input.defined() ? snapshot_of(input) : Snapshot());
}

bool Step::is_stale() const {
  const auto has_changed = [](const Snapshot& input) {
    return input.storage != nullptr && input.storage->version() != input.version;
  };
  const auto was_overwritten = [](const Tensor& output) {
    return TensorAccess::storage(output).version() != 0;
  };
  return std::ranges::any_of(inputs, has_changed) || std::ranges::any_of(outputs, was_overwritten);
}

bool Step::is_needed() const {
  return std::ranges::any_of(
      outputs, [](const Tensor& output) { return TensorAccess::view_count(output) > 1; });
}

bool carries_gradient(const OpCall& call, size_t output, size_t input) {
  constexpr DTypeSet kContinuous = kFloatDTypes | kComplexDTypes;
  const OpRecord& record = call.record();
  const Tensor& tensor = call.inputs()[input];
  return tensor.defined() && kContinuous.contains(tensor.dtype()) &&
         kContinuous.contains(call.output_specs()[output].dtype) &&
         input_spec(record, input).differentiable &&
         (record.varies_with == nullptr || record.varies_with(output, input, call.params()));
}

void note_output(const OpCall& call, size_t index, const Tensor& output) {
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < call.inputs().size(); ++i) {
    if (carries_gradient(call, index, i)) inputs.push_back(call.inputs()[i]);
  }
  if (!covers_storage(output)) inputs.push_back(output);
  note_derived(output, inputs, Derivation::kOperator);
}

void note_gradient(const GradTarget& target, std::vector<Tensor> inputs) {
  std::erase_if(inputs, [](const Tensor& input) { return !input.defined(); });
  if (target.request == GradRequest::kAdd || !covers_storage(target.tensor))
    inputs.push_back(target.tensor);
  note_derived(target.tensor, inputs, Derivation::kGradient);
}

}  // namespace tensan::internal
