// OpCall::run_gradient.

#include <algorithm>

#include "tensan/diag/fail.h"
#include "tensan/diag/text.h"
#include "tensan/engine/engine.h"
#include "tensan/ops/call.h"
#include "tensan/ops/in_operator.h"
#include "tensan/ops/operands.h"

namespace tensan {
namespace {

using internal::fail;

void check_gradient(const OpCall& call, const Tensor& gradient, const TensorSpec& expected,
                    std::string_view name) {
  if (!gradient.defined() || gradient.spec() != expected) {
    fail("expected the gradient of {} to be {}, got {}", name, to_string(expected),
         gradient.defined() ? to_string(gradient.spec()) : "an undefined tensor");
  }
  if (&gradient.engine() != &call.inputs()[0].engine()) {
    fail("the gradient of {} belongs to another engine", name);
  }
}

bool repeats_elements(const Tensor& tensor) {
  for (int axis = 0; axis < tensor.shape().rank(); ++axis) {
    if (tensor.shape()[axis] > 1 && tensor.strides()[static_cast<size_t>(axis)] == 0) return true;
  }
  return false;
}

// Checks the gradients, and lists what the task reads and writes.
TaskSpec plan(const OpCall& call, std::span<const Tensor> output_grads,
              std::span<const GradTarget> targets) {
  const OpRecord& record = call.record();
  if (record.gradient == nullptr) fail("it has no gradient");
  if (output_grads.size() != call.output_specs().size() || targets.size() != call.inputs().size()) {
    fail("expected {} and {}, got {} and {}",
         internal::counted(call.output_specs().size(), "output gradient"),
         internal::counted(call.inputs().size(), "target"), output_grads.size(), targets.size());
  }

  TaskSpec task = {.name = record.name + " gradient"};
  for (const Tensor& input : call.inputs()) task.reads.push_back(input.var());
  for (size_t i = 0; i < output_grads.size(); ++i) {
    check_gradient(call, output_grads[i], call.output_specs()[i], "the output");
    task.reads.push_back(output_grads[i].var());
  }
  for (size_t i = 0; i < targets.size(); ++i) {
    const auto& [request, tensor] = targets[i];
    if (request == GradRequest::kNull) continue;
    const std::string& name = record.inputs[i].name;
    const TensorSpec& spec = call.inputs()[i].spec();
    if (!kFloatDTypes.contains(spec.dtype)) {
      fail("{} is {}, which has no gradient", name, to_string(spec.dtype));
    }
    check_gradient(call, tensor, spec, name);
    if (repeats_elements(tensor)) fail("the gradient of {} is a broadcast view", name);
    if (std::ranges::count(task.reads.span(), tensor.var()) > 0 ||
        std::ranges::count(task.writes.span(), tensor.var()) > 0) {
      fail("the gradient of {} shares its storage with another argument", name);
    }
    task.writes.push_back(tensor.var());
  }
  return task;
}

void run_kernel(const OpCall& call, std::span<const Tensor> output_grads,
                std::span<const GradTarget> targets) {
  internal::Operands operands;
  std::vector<GradView> views;
  for (size_t i = 0; i < targets.size(); ++i) {
    const auto& [request, tensor] = targets[i];
    views.push_back({request, request == GradRequest::kNull ? OutputView{call.inputs()[i].spec()}
                                                            : operands.write(tensor)});
  }
  call.record().gradient({.inputs = operands.read(call.inputs()),
                          .output_grads = operands.read(output_grads),
                          .input_grads = views,
                          .params = call.params()});
  operands.write_back();
}

}  // namespace

void OpCall::run_gradient(const std::vector<Tensor>& output_grads,
                          const std::vector<GradTarget>& input_grads) const {
  const TaskSpec task =
      internal::in_operator(*record_, [&] { return plan(*this, output_grads, input_grads); });
  if (task.writes.span().empty()) return;
  inputs_[0].engine().push(task, [call = *this, output_grads, input_grads] {
    internal::in_operator(call.record(), [&] { run_kernel(call, output_grads, input_grads); });
  });
}

}  // namespace tensan
