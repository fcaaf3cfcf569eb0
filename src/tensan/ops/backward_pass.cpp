// A gradient is kept for each storage, not each tensor. A view's gradient is the same view of that,
// so views need no steps of their own.

#include "tensan/ops/backward_pass.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "tensan/diag/fail.h"
#include "tensan/engine/engine.h"
#include "tensan/ops/dispatch.h"
#include "tensan/ops/operands.h"
#include "tensan/ops/support/sum.h"
#include "tensan/tensor/access.h"
#include "tensan/tensor/storage.h"
#include "tensan/tensor/walk.h"

namespace tensan::internal {
namespace {

const Storage* storage_of(const Tensor& tensor) { return &TensorAccess::storage(tensor); }

bool covers_storage(const Tensor& tensor) {
  return tensor.is_contiguous() &&
         tensor.spec().size_bytes() == TensorAccess::storage(tensor).size_bytes();
}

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

// Adding them one by one would lose terms, soon in float16.
void push_sum_over_repeats(const Tensor& terms, const Tensor& to) {
  AxisSet repeats = 0;
  for (int axis = 0; axis < to.shape().rank(); ++axis) {
    if (to.strides()[to.shape().position(axis)] == 0) repeats |= only_axis(axis);
  }
  if (repeats == 0 || to.shape().element_count() == 0)
    return push_transfer(terms, to, GradRequest::kAdd);
  const Tensor sums = Tensor::empty(to.dtype(), reduced(to.shape(), repeats, /*keep_axes=*/true));
  to.engine().push({.name = "sum gradient", .reads = {terms.var()}, .writes = {sums.var()}},
                   [terms, sums, repeats] {
                     Operands operands;
                     sum_over(operands.read({&terms, 1})[0], repeats, operands.write(sums));
                   });
  push_transfer(sums, TensorAccess::view(to, sums.shape(), to.strides(), TensorAccess::offset(to)),
                GradRequest::kAdd);
}

class BackwardPass {
 public:
  BackwardPass(std::span<const Step> steps, std::span<const GradSource> sources) {
    for (const auto& [tensor, target] : sources) {
      if (target.request != GradRequest::kNull) sources_.insert(storage_of(tensor));
    }
    varying_ = sources_;
    for (const Step& step : steps) {
      bool varies = false;
      for (size_t i = 0; i < step.call.inputs().size(); ++i) varies |= is_varying(step.call, i);
      if (!varies) continue;
      for (const Tensor& output : step.outputs) {
        if ((kFloatDTypes | kComplexDTypes).contains(output.dtype())) {
          varying_.insert(storage_of(output));
        }
      }
      steps_.push_back(&step);
    }
  }

  void run(const Tensor& result, const Tensor& result_grad) {
    add(result, result_grad);
    for (; !steps_.empty(); steps_.pop_back()) differentiate(*steps_.back());
  }

  Tensor gradient_of(const Tensor& tensor) const {
    const auto found = gradients_.find(storage_of(tensor));
    if (found == gradients_.end()) return pushed_zeros(tensor.dtype(), tensor.shape());
    return TensorAccess::view(found->second, tensor.shape(), tensor.strides(),
                              TensorAccess::offset(tensor));
  }

 private:
  bool is_varying(const OpCall& call, size_t index) const {
    const Tensor& input = call.inputs()[index];
    return input.defined() && input_spec(call.record(), index).differentiable &&
           varying_.contains(storage_of(input));
  }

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

  void differentiate(const Step& step) {
    const auto has_gradient = [&](const Tensor& t) { return gradients_.contains(storage_of(t)); };
    if (std::ranges::none_of(step.outputs, has_gradient)) return;
    const OpCall& call = step.call;
    if (step.version != step.current_version()) {
      fail("{}: one of its tensors has been overwritten since it was recorded", call.record().name);
    }

    std::vector<Tensor> output_grads;
    for (const Tensor& output : step.outputs) {
      output_grads.push_back(is_real_valued(output.spec()) ? gradient_of(output) : Tensor());
      if (!sources_.contains(storage_of(output))) gradients_.erase(storage_of(output));
    }
    // A partial view, or a second use of one storage, goes through a tensor of its own.
    std::vector<GradTarget> targets(call.inputs().size());
    std::set<const Storage*> written;
    std::vector<size_t> detours;
    for (size_t i = 0; i < targets.size(); ++i) {
      if (!is_varying(call, i)) continue;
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
  std::set<const Storage*> varying_;  // Those that depend on a source.
  std::vector<const Step*> steps_;    // Those with a varying input.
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
    if (repeats_elements(tensor) || repeats_elements(target.tensor)) {
      fail("{} or its target is a broadcast view", name);
    }
  }
}

}  // namespace

Step::Step(const OpCall& step_call, const std::vector<Tensor>& step_outputs)
    : call(step_call), outputs(step_outputs) {}

uint64_t Step::current_version() const {
  uint64_t sum = 0;
  for (const std::span<const Tensor> tensors : {call.inputs(), std::span(outputs)}) {
    for (const Tensor& tensor : tensors)
      sum += tensor.defined() ? storage_of(tensor)->version() : 0;
  }
  return sum;
}

void run_backward(std::span<const Step> steps, const Tensor& result,
                  std::span<const GradSource> sources, const Tensor& result_grad) {
  check_backward(result, sources, result_grad);
  const EngineScope scope(result.engine());
  BackwardPass pass(steps, sources);
  pass.run(result,
           result_grad.defined() ? result_grad : Tensor::full(result.dtype(), result.shape(), 1));
  for (const auto& [tensor, target] : sources) {
    if (target.request == GradRequest::kNull) continue;
    push_transfer(pass.gradient_of(tensor), target.tensor, target.request);
    TensorAccess::storage(target.tensor).note_overwrite();
  }
}

}  // namespace tensan::internal
