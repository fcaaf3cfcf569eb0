#include "tensan/ops/call.h"

#include <utility>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/engine/engine.h"
#include "tensan/ops/builtin.h"
#include "tensan/ops/dispatch.h"
#include "tensan/ops/operands.h"
#include "tensan/ops/recording.h"
#include "tensan/ops/step.h"
#include "tensan/tensor/access.h"
#include "tensan/tensor/storage.h"

namespace tensan {
namespace {

using internal::fail;
using internal::in_operator;
using internal::input_name;

void check_input_count(const OpRecord& record, size_t count) {
  size_t least = record.inputs.size();
  while (least > 0 && record.inputs[least - 1].arity == Arity::kOptional) --least;
  const bool unbounded = least > 0 && record.inputs.back().arity == Arity::kMany;
  if (count >= least && (unbounded || count <= record.inputs.size())) return;

  std::vector<std::string_view> names;
  for (const InputSpec& input : record.inputs) names.push_back(input.name);
  const std::string range = least < names.size() ? fmt::format("{} to ", least) : "";
  fail("expected {}{} ({}), got {}", unbounded ? "at least " : range,
       internal::counted(names.size(), "input"), internal::join(names), count);
}

DTypeSet allowed_dtypes(const OpRecord& record, InputRole role) {
  switch (role) {
    case InputRole::kData: return record.dtypes;
    case InputRole::kIndex: return kIndexDTypes;
    case InputRole::kMask: return {DType::kBool};
    default: return kAnyDType;
  }
}

void check_inputs(const OpRecord& record, std::span<const Tensor> inputs) {
  std::optional<size_t> first_data;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const InputSpec& spec = internal::input_spec(record, i);
    if (!inputs[i].defined()) {
      if (spec.arity == Arity::kOptional) continue;
      fail("{} is an undefined tensor", input_name(record, i));
    }
    if (&inputs[i].engine() != &inputs[0].engine()) {
      fail("{} and {} belong to different engines", input_name(record, 0), input_name(record, i));
    }
    const DType dtype = inputs[i].dtype();
    if (const DTypeSet allowed = allowed_dtypes(record, spec.role); !allowed.contains(dtype)) {
      fail("expected the dtype of {} to be {}, got {}", input_name(record, i), to_string(allowed),
           to_string(dtype));
    }
    if (spec.role != InputRole::kData) continue;
    if (!first_data) first_data = i;
    if (dtype != inputs[*first_data].dtype()) {
      fail("expected {} to have the dtype of {}, {}, got {}", input_name(record, i),
           input_name(record, *first_data), to_string(inputs[*first_data].dtype()),
           to_string(dtype));
    }
  }
}

// The task co-owns `specs`, since the wait can fail for lack of memory and leave the task running.
std::vector<TensorSpec> measure_outputs(const OpCall& call) {
  const Tensor done = Tensor::empty(DType::kBool, {0});
  const auto specs = std::make_shared<std::vector<TensorSpec>>();
  TaskSpec task = {.name = call.record().name + " shape", .writes = {done.var()}};
  internal::declare(task.reads, call.inputs());
  done.engine().push(task, [call, specs] {
    in_operator(call.record(), [&] {
      internal::Operands operands(call.record());
      *specs = call.record().measure(operands.read_inputs(call), call.params());
    });
  });
  done.wait();
  return *specs;
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  if (a.spec() != b.spec()) return false;
  for (size_t axis = 0; axis < a.shape().extents().size(); ++axis) {
    if (a.shape().extents()[axis] > 1 && a.strides()[axis] != b.strides()[axis]) return false;
  }
  return internal::TensorAccess::offset(a) == internal::TensorAccess::offset(b);
}

void check_output(const OpCall& call, std::span<const Tensor> outputs, size_t index) {
  const OpRecord& record = call.record();
  const Tensor& output = outputs[index];
  const std::string name = internal::output_name(record, index, outputs.size());
  internal::check_operand(output, call.output_specs()[index], name);
  if (output.is_read_only()) fail("{} is read-only", name);
  if (internal::repeats_elements(output)) fail("{} is a broadcast view", name);
  for (const Tensor& earlier : outputs.first(index)) {
    if (earlier.var() == output.var()) fail("{} shares its storage with another output", name);
  }
  for (size_t i = 0; i < call.inputs().size(); ++i) {
    const Tensor& input = call.inputs()[i];
    if (!input.defined() || input.var() != output.var()) continue;
    if (!record.in_place) {
      fail("it cannot run in place, but {} shares its storage with {}", name,
           input_name(record, i));
    }
    if (!is_same_view(input, output)) {
      fail("{} and {} are different views of one storage", name, input_name(record, i));
    }
  }
}

}  // namespace

OpCall::OpCall(const OpRecord& record, std::vector<Tensor> inputs, const Params& params)
    : record_(&record), inputs_(std::move(inputs)) {
  in_operator(record, [&] {
    check_input_count(record, inputs_.size());
    if (inputs_.size() < record.inputs.size()) inputs_.resize(record.inputs.size());
    check_inputs(record, inputs_);
    params_ = params.completed(record.params);
    std::vector<TensorSpec> specs;
    specs.reserve(inputs_.size());
    for (const Tensor& input : inputs_) specs.push_back(internal::spec_of(input));
    output_specs_ = record.infer(specs, params_);
  });
  if (output_specs_.empty() && record.measure != nullptr) {
    const EngineScope scope(engine());
    output_specs_ = measure_outputs(*this);
  }
}

OpCall::OpCall(const OpCall& other) = default;
OpCall& OpCall::operator=(const OpCall& other) = default;
OpCall::~OpCall() = default;

Engine& OpCall::engine() const { return inputs_.empty() ? current_engine() : inputs_[0].engine(); }

void OpCall::push_kernel(const std::vector<Tensor>& outputs) const {
  for (size_t i = 0; i < outputs.size(); ++i) internal::note_output(*this, i, outputs[i]);
  TaskSpec task = {.name = record_->name};
  internal::declare(task.reads, inputs_);
  internal::declare(task.writes, outputs);
  engine().push(task, [call = *this, outputs] {
    in_operator(call.record(), [&] {
      internal::Operands operands(call.record());
      const std::vector<InputView> inputs = operands.read_inputs(call);
      std::vector<OutputView> views;
      views.reserve(outputs.size());
      const bool takes_strided_outputs =
          call.record().in_place && internal::strided_views(call.record()) != StridedViews::kNone;
      using enum internal::Strided;
      for (const Tensor& output : outputs)
        views.push_back(operands.write(output, takes_strided_outputs ? kKeep : kCopy));
      internal::run_kernel(call.record(), call.record().kernel, {inputs, views, call.params()});
      operands.write_back();
    });
  });
}

std::vector<Tensor> OpCall::run() const {
  const EngineScope scope(engine());
  return in_operator(*record_, [&] {
    std::vector<Tensor> outputs;
    for (const TensorSpec& spec : output_specs_) {
      outputs.push_back(
          Tensor::empty(spec.dtype, spec.shape, to_string(spec) + " from " + record_->name));
    }
    push_kernel(outputs);
    internal::record_on_tape(*this, outputs);
    return outputs;
  });
}

void OpCall::run_into(const std::vector<Tensor>& outputs) const {
  in_operator(*record_, [&] {
    if (internal::is_tape_in_first_pass())
      fail("it cannot overwrite a tensor while a tape is recording");
    if (outputs.size() != output_specs_.size()) {
      fail("expected {}, got {}", internal::counted(output_specs_.size(), "output"),
           outputs.size());
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      check_output(*this, outputs, i);
      if (&outputs[i].engine() != &engine()) fail("an output belongs to another engine");
    }
    push_kernel(outputs);
    for (const Tensor& output : outputs) internal::TensorAccess::storage(output).note_overwrite();
  });
}

std::string to_string(const OpCall& call) {
  std::string text;
  const auto add = [&](std::string_view name, const std::string& value) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", name, value);
  };
  for (size_t i = 0; i < call.inputs().size(); ++i) {
    const Tensor& input = call.inputs()[i];
    if (!input.defined()) continue;
    add(input_name(call.record(), i),
        to_string(input.spec()) + (input.is_contiguous() ? "" : " strided"));
  }
  for (const Param& param : call.params().all()) add(param.name, to_string(param.value));
  return fmt::format("{}({})", call.record().name, text);
}

}  // namespace tensan
