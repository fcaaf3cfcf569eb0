// A gradient is kept for each storage, not each tensor. A view's gradient is the same view of the
// storage's gradient, so views need no steps on the tape.

#include "tensan/ops/backward_pass.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <ranges>
#include <set>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/engine/engine.h"
#include "tensan/ops/backward_plan.h"
#include "tensan/ops/dispatch.h"
#include "tensan/ops/operands.h"
#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/sum.h"
#include "tensan/tensor/access.h"
#include "tensan/tensor/storage.h"
#include "tensan/tensor/walk.h"

namespace tensan::internal {
namespace {

const Storage* storage_of(const Tensor& tensor) { return &TensorAccess::storage(tensor); }

Tensor pushed_zeros(DType dtype, const Shape& shape) {
  Tensor zeros = Tensor::empty(dtype, shape);
  zeros.engine().push({.name = "zero gradient", .writes = {zeros.var()}},
                      [zeros] { std::memset(zeros.raw_data(), 0, zeros.spec().size_bytes()); });
  return zeros;
}

void push_transfer(const Tensor& from, const Tensor& to, GradRequest request) {
  const TaskSpec task = {.name = "collect gradient", .reads = {from.var()}, .writes = {to.var()}};
  to.engine().push(task, [from, to, request] {
    const Walk walk(to.shape(), from.strides(), to.strides());
    if (request == GradRequest::kAdd) {
      walk.accumulate(to.dtype(), from.raw_data(), to.raw_data());
    } else {
      walk.copy_in_parallel(from.raw_data(), to.raw_data(), element_bytes(to.dtype()));
    }
  });
}

// The axes along which a broadcast view repeats its elements.
AxisSet repeats_of(const Tensor& view) {
  AxisSet repeats = 0;
  for (int axis = 0; axis < view.shape().rank() && !view.is_contiguous(); ++axis) {
    if (view.strides()[view.shape().position(axis)] == 0) repeats |= only_axis(axis);
  }
  return repeats;
}

Tensor without_repeats(const Tensor& view) {
  return TensorAccess::view(view, reduced(view.shape(), repeats_of(view), /*keep_axes=*/true),
                            view.strides(), TensorAccess::offset(view));
}

// Adds `terms` to `to`. If `to` is a broadcast view, the repeated terms are summed first: adding
// them one by one would lose small terms to rounding, especially in float16.
void push_sum_over_repeats(const Tensor& terms, const Tensor& to) {
  const AxisSet repeats = repeats_of(to);
  if (repeats == 0) return push_transfer(terms, to, GradRequest::kAdd);
  const Tensor distinct = without_repeats(to);
  const Tensor sums = Tensor::empty(to.dtype(), distinct.shape());
  to.engine().push({.name = "sum gradient", .reads = {terms.var()}, .writes = {sums.var()}},
                   [terms, sums, repeats] {
                     Operands operands;
                     sum_over(operands.read({&terms, 1}, Strided::kKeep)[0], repeats,
                              operands.write(sums));
                   });
  push_transfer(sums, distinct, GradRequest::kAdd);
}

// The gradient of a reduction with respect to without_repeats(its input). The gradient with respect
// to the broadcast view itself could be far larger than any tensor in the program.
Tensor pushed_gradient_without_repeats(const Step& step, const Tensor& output_grad) {
  const Tensor& input = step.call.inputs()[0];
  Tensor sums = Tensor::empty(input.dtype(), without_repeats(input).shape());
  const std::array results = {step.outputs[0], output_grad};
  TaskSpec task = {.name = step.call.record().name + " gradient",
                   .reads = {input.var()},
                   .writes = {sums.var()}};
  declare(task.reads, results);
  sums.engine().push(task, [call = step.call, results, sums] {
    in_operator(call.record(), [&] {
      const Shape& shape = call.inputs()[0].shape();
      const Temporary totals("totals", DType::kFloat64, sums.shape());
      clear(totals);
      const Strides strides = broadcast_strides(totals.shape, shape);
      const GradView target = {GradRequest::kWrite,
                               {{totals.dtype, shape}, totals.data, strides.data()}};
      Operands operands;
      const std::vector<InputView> views = operands.read(results);
      call.record().gradient({operands.read_inputs(call),
                              {&views[0], 1},
                              {&views[1], 1},
                              {&target, 1},
                              call.params()});
      convert_all(as_input(totals), operands.write(sums));
    });
  });
  return sums;
}

class BackwardPass {
 public:
  explicit BackwardPass(std::span<const GradSource> sources) {
    for (const auto& [tensor, target] : sources) {
      if (target.request != GradRequest::kNull) sources_.insert(storage_of(tensor));
    }
  }

  void run(std::span<const PlannedStep> plan, const Tensor& result, const Tensor& result_grad) {
    add(result, result_grad);
    for (const auto& [step, wanted] : std::views::reverse(plan)) differentiate(*step, wanted);
  }

  Tensor gradient_of(const Tensor& tensor) const {
    const auto found = gradients_.find(storage_of(tensor));
    if (found == gradients_.end()) return pushed_zeros(tensor.dtype(), tensor.shape());
    return TensorAccess::view(found->second, tensor.shape(), tensor.strides(),
                              TensorAccess::offset(tensor));
  }

 private:
  void add(const Tensor& tensor, const Tensor& gradient) {
    Tensor& whole = gradients_[storage_of(tensor)];
    if (!whole.defined()) whole = pushed_zeros(tensor.dtype(), TensorAccess::storage_shape(tensor));
    push_sum_over_repeats(gradient, gradient_of(tensor));
  }

  GradTarget direct_target(const Tensor& input) {
    Tensor& whole = gradients_[storage_of(input)];
    const GradRequest request = whole.defined() ? GradRequest::kAdd : GradRequest::kWrite;
    if (!whole.defined()) whole = Tensor::empty(input.dtype(), TensorAccess::storage_shape(input));
    return {request, gradient_of(input)};
  }

  void differentiate(const Step& step, const std::vector<bool>& wanted) {
    const OpCall& call = step.call;
    std::vector<Tensor> output_grads;
    for (const Tensor& output : step.outputs) {
      const bool is_saved = is_saved_output(call.record(), output_grads.size());
      if (is_saved && gradients_.contains(storage_of(output))) {
        fail("the result depends on the output {} of {}, which is only saved for the backward pass",
             quote(call.record().outputs[output_grads.size()]), call.record().name);
      }
      output_grads.push_back(is_real_valued(output.spec()) && !is_saved ? gradient_of(output)
                                                                        : Tensor());
      if (!sources_.contains(storage_of(output))) gradients_.erase(storage_of(output));
    }
    if (strided_views(call.record()) == StridedViews::kInputsAndTargets &&
        repeats_of(call.inputs()[0]) != 0) {
      return add(without_repeats(call.inputs()[0]),
                 pushed_gradient_without_repeats(step, output_grads[0]));
    }
    // An input that covers only part of its storage, or shares it with an earlier input, gets a
    // temporary gradient, which is added afterwards.
    std::vector<GradTarget> targets(call.inputs().size());
    std::set<const Storage*> written;
    std::vector<size_t> detours;
    for (size_t i = 0; i < targets.size(); ++i) {
      if (!wanted[i]) continue;
      const Tensor& input = call.inputs()[i];
      if (covers_storage(input) && written.insert(storage_of(input)).second) {
        targets[i] = direct_target(input);
      } else {
        targets[i] = {GradRequest::kWrite, Tensor::empty(input.dtype(), input.shape())};
        detours.push_back(i);
      }
    }
    call.run_gradient(step.outputs, output_grads, targets);
    for (const size_t i : detours) add(call.inputs()[i], targets[i].tensor);
  }

  std::set<const Storage*> sources_;
  std::map<const Storage*, Tensor> gradients_;
};

void check_real(const Tensor& tensor, const Engine* engine, std::string_view name) {
  if (!is_real_valued(spec_of(tensor))) {
    fail("expected {} to be {}, got {}", name, to_string(kFloatDTypes),
         tensor.defined() ? to_string(tensor.dtype()) : "an undefined tensor");
  }
  if (engine != nullptr && &tensor.engine() != engine) fail("{} belongs to another engine", name);
}

void check_backward(const Tensor& result, std::span<const GradSource> sources,
                    const Tensor& result_grad) {
  check_real(result, nullptr, "the result");
  if (result_grad.defined()) {
    check_operand(result_grad, result.spec(), "the result's gradient");
    check_real(result_grad, &result.engine(), "the result's gradient");
  } else if (result.shape().element_count() != 1) {
    fail("expected a result with one element, or its gradient, got shape {}",
         to_string(result.shape()));
  }
  for (size_t i = 0; i < sources.size(); ++i) {
    const auto& [tensor, target] = sources[i];
    if (target.request == GradRequest::kNull) continue;
    const std::string name = fmt::format("source {}", i);
    check_real(tensor, &result.engine(), name);
    check_operand(target.tensor, tensor.spec(), "the target of " + name);
    check_real(target.tensor, &result.engine(), "the target of " + name);
    if (target.tensor.is_read_only()) fail("the target of {} is read-only", name);
    if (repeats_elements(tensor) || repeats_elements(target.tensor)) {
      fail("{} or its target is a broadcast view", name);
    }
  }
}

}  // namespace

void run_backward(Steps& steps, int64_t round, const Tensor& result,
                  std::span<const GradSource> sources, const Tensor& result_grad) {
  check_backward(result, sources, result_grad);
  const std::vector<PlannedStep> plan = plan_backward(steps, result, sources);
  for (const PlannedStep& each : plan) {
    if (each.step->round > 0) each.step->round = round;
  }
  const EngineScope scope(result.engine());
  BackwardPass pass(sources);
  pass.run(plan, result,
           result_grad.defined() ? result_grad : Tensor::full(result.dtype(), result.shape(), 1));
  for (const auto& [tensor, target] : sources) {
    if (target.request == GradRequest::kNull) continue;
    note_parameter(tensor);
    note_gradient(target, {result, result_grad});
    push_transfer(pass.gradient_of(tensor), target.tensor, target.request);
    TensorAccess::storage(target.tensor).note_overwrite();
  }
}

}  // namespace tensan::internal
