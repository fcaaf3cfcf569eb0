#include "tensan/ops/call.h"

#include <utility>

#include "tensan/diag/fail.h"
#include "tensan/diag/text.h"
#include "tensan/engine/engine.h"
#include "tensan/ops/in_operator.h"
#include "tensan/ops/operands.h"

namespace tensan {
namespace {

using internal::fail;

void check_input_count(const OpRecord& record, size_t count) {
  if (count == record.inputs.size()) return;
  std::vector<std::string_view> names;
  for (const InputSpec& input : record.inputs) names.emplace_back(input.name);
  fail("expected {} ({}), got {}", internal::counted(names.size(), "input"), internal::join(names),
       count);
}

void check_inputs(const OpRecord& record, std::span<const Tensor> inputs) {
  check_input_count(record, inputs.size());
  std::optional<size_t> first_data;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [name, role] = record.inputs[i];
    if (!inputs[i].defined()) fail("{} is an undefined tensor", name);
    if (&inputs[i].engine() != &inputs[0].engine()) {
      fail("{} and {} belong to different engines", record.inputs[0].name, name);
    }
    const DType dtype = inputs[i].dtype();
    const DTypeSet allowed = role == InputRole::kData ? record.dtypes : kIndexDTypes;
    if (!allowed.contains(dtype)) {
      fail("expected the dtype of {} to be {}, got {}", name, to_string(allowed), to_string(dtype));
    }
    if (role != InputRole::kData) continue;
    if (!first_data) first_data = i;
    if (dtype != inputs[*first_data].dtype()) {
      fail("expected {} to have the dtype of {}, {}, got {}", name, record.inputs[*first_data].name,
           to_string(inputs[*first_data].dtype()), to_string(dtype));
    }
  }
}

void run_kernel(const OpCall& call, std::span<const Tensor> outputs) {
  internal::Operands operands;
  const std::vector<InputView> inputs = operands.read(call.inputs());
  std::vector<OutputView> views;
  for (const Tensor& output : outputs) views.push_back(operands.write(output));
  call.record().kernel({.inputs = inputs, .outputs = views, .params = call.params()});
}

}  // namespace

OpCall::OpCall(const OpRecord& record, std::vector<Tensor> inputs, const Params& params)
    : record_(&record), inputs_(std::move(inputs)) {
  internal::in_operator(record, [&] {
    check_inputs(record, inputs_);
    params_ = params.completed(record.params);
    std::vector<TensorSpec> specs;
    specs.reserve(inputs_.size());
    for (const Tensor& input : inputs_) specs.push_back(input.spec());
    output_specs_ = record.infer(specs, params_);
  });
}

std::vector<Tensor> OpCall::run() const {
  Engine& engine = inputs_.empty() ? current_engine() : inputs_[0].engine();
  const EngineScope scope(engine);
  std::vector<Tensor> outputs;
  internal::in_operator(*record_, [&] {
    for (const TensorSpec& spec : output_specs_) {
      outputs.push_back(
          Tensor::empty(spec.dtype, spec.shape, to_string(spec) + " from " + record_->name));
    }
  });

  TaskSpec task = {.name = record_->name};
  for (const Tensor& input : inputs_) task.reads.push_back(input.var());
  for (const Tensor& output : outputs) task.writes.push_back(output.var());
  engine.push(task, [call = *this, outputs] {
    internal::in_operator(call.record(), [&] { run_kernel(call, outputs); });
  });
  return outputs;
}

std::string to_string(const OpCall& call) {
  std::vector<std::string> arguments;
  for (size_t i = 0; i < call.inputs().size(); ++i) {
    const Tensor& input = call.inputs()[i];
    arguments.push_back(fmt::format("{}={}{}", call.record().inputs[i].name,
                                    to_string(input.spec()),
                                    input.is_contiguous() ? "" : " strided"));
  }
  for (const Param& param : call.params().all()) {
    arguments.push_back(param.name + "=" + to_string(param.value));
  }
  const std::vector<std::string_view> views(arguments.begin(), arguments.end());
  return fmt::format("{}({})", call.record().name, internal::join(views));
}

}  // namespace tensan
