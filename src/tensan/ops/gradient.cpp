// Implements OpCall::run_gradient.

#include <algorithm>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/engine/engine.h"
#include "tensan/ops/call.h"
#include "tensan/ops/dispatch.h"
#include "tensan/ops/operands.h"
#include "tensan/ops/step.h"
#include "tensan/tensor/access.h"
#include "tensan/tensor/storage.h"

namespace tensan {
namespace {

using internal::fail;

struct GradientTask {
  OpCall call;
  std::vector<Tensor> outputs;
  std::vector<Tensor> output_grads;
  std::vector<GradTarget> targets;

  void check(const Tensor& tensor, const TensorSpec& expected, const std::string& name) const {
    internal::check_operand(tensor, expected, name);
    if (&tensor.engine() != &call.inputs()[0].engine()) fail("{} belongs to another engine", name);
  }

  void check_outputs() {
    const size_t count = call.output_specs().size();
    if (outputs.size() != count || output_grads.size() != count ||
        targets.size() != call.inputs().size()) {
      fail("expected {}, as many gradients and {}, got {}, {} and {}",
           internal::counted(count, "output"), internal::counted(call.inputs().size(), "target"),
           outputs.size(), output_grads.size(), targets.size());
    }
    for (size_t i = 0; i < count; ++i) {
      const TensorSpec& spec = call.output_specs()[i];
      const std::string name = internal::output_name(call.record(), i, count);
      if (kComplexDTypes.contains(spec.dtype)) fail("{} is complex, which has no gradient", name);
      check(outputs[i], spec, name);
      if (internal::is_real_valued(spec) && !internal::is_saved_output(call.record(), i)) {
        check(output_grads[i], spec, "the gradient of " + name);
      } else {
        output_grads[i] = {};
      }
    }
  }

  // Checks the arguments, and lists what the task reads and writes.
  TaskSpec plan() {
    const OpRecord& record = call.record();
    if (record.gradient == nullptr) fail("it has no gradient");
    check_outputs();
    TaskSpec task = {.name = record.name + " gradient"};
    internal::declare(task.reads, call.inputs());
    internal::declare(task.reads, outputs);
    internal::declare(task.reads, output_grads);
    for (size_t i = 0; i < targets.size(); ++i) {
      const auto& [request, tensor] = targets[i];
      if (request == GradRequest::kNull) continue;
      const std::string name = internal::input_name(record, i);
      const TensorSpec spec = internal::spec_of(call.inputs()[i]);
      if (!internal::is_real_valued(spec)) {
        fail("{} is {}, which has no gradient", name,
             spec.present ? to_string(spec.dtype) : "absent");
      }
      if (!internal::input_spec(record, i).differentiable) fail("{} has no gradient", name);
      check(tensor, spec, "the gradient of " + name);
      if (tensor.is_read_only()) fail("the gradient of {} is read-only", name);
      if (internal::repeats_elements(tensor)) fail("the gradient of {} is a broadcast view", name);
      if (std::ranges::count(task.reads.span(), tensor.var()) > 0 ||
          std::ranges::count(task.writes.span(), tensor.var()) > 0) {
        fail("the gradient of {} shares its storage with another argument", name);
      }
      task.writes.push_back(tensor.var());
    }
    return task;
  }

  void run() const {
    internal::Operands operands(call.record());
    std::vector<GradView> views;
    for (size_t i = 0; i < targets.size(); ++i) {
      const auto& [request, tensor] = targets[i];
      views.push_back({request, request == GradRequest::kNull
                                    ? OutputView{internal::spec_of(call.inputs()[i])}
                                    : operands.write(tensor)});
    }
    call.record().gradient({.inputs = operands.read_inputs(call),
                            .outputs = operands.read(outputs),
                            .output_grads = operands.read(output_grads),
                            .input_grads = views,
                            .params = call.params()});
    operands.write_back();
  }

  void operator()() const {
    internal::in_operator(call.record(), [&] { run(); });
  }
};

}  // namespace

void OpCall::run_gradient(const std::vector<Tensor>& outputs,
                          const std::vector<Tensor>& output_grads,
                          const std::vector<GradTarget>& input_grads) const {
  internal::in_operator(*record_, [&] {
    GradientTask body = {*this, outputs, output_grads, input_grads};
    // As with the inputs, the targets of absent optional inputs may be left off the end.
    while (body.targets.size() < inputs_.size() && !inputs_[body.targets.size()].defined()) {
      body.targets.emplace_back();
    }
    const TaskSpec task = body.plan();
    if (task.writes.span().empty()) return;
    std::vector<Tensor> read = inputs_;
    read.insert(read.end(), body.output_grads.begin(), body.output_grads.end());
    for (const GradTarget& target : input_grads) {
      if (target.request != GradRequest::kNull) internal::note_gradient(target, read);
    }
    engine().push(task, std::move(body));
    for (const auto& [request, tensor] : input_grads) {
      if (request != GradRequest::kNull) internal::TensorAccess::storage(tensor).note_overwrite();
    }
  });
}

}  // namespace tensan
