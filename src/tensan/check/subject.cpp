#include "tensan/check/subject.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <ranges>

#include "tensan/base/random.h"
#include "tensan/base/sanitizers/asan.h"
#include "tensan/check/guard_faults.h"
#include "tensan/check/team.h"
#include "tensan/engine/engine.h"
#include "tensan/ops/dispatch.h"
#include "tensan/tensor/probe.h"

namespace tensan::internal {
namespace {

std::vector<InputView> read_only(std::span<const OutputView> views) {
  std::vector<InputView> result;
  for (const OutputView& view : views) result.push_back({TensorSpec(view), view.data});
  return result;
}

}  // namespace

struct Subject::Operand {
  std::string name;
  const Array* before;  // The initial contents; null to fill with garbage.
  Array* after;         // Null for an input.
};

// A trace holds return addresses, which are looked up one byte earlier.
StackTrace trace_to(void* function) {
  void* const frame = static_cast<char*>(function) + 1;
  return StackTrace({&frame, 1});
}

std::string current_message() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return {};
  }
}

Subject::Subject(const OpCall& op_call)
    : call(op_call),
      record(call.record()),
      output_specs(call.output_specs().begin(), call.output_specs().end()) {
  for (const Tensor& input : call.inputs()) inputs.emplace_back(input);
}

// The function runs as a task, so that the engine's watchdog sees it.
void Subject::run_guarded(void* function, MemorySetup setup, std::span<const Operand> operands,
                          Outcome& outcome,
                          const std::function<void(std::span<const OutputView>)>& body) const {
  if (guards_bounds) watch_guard_pages();
  const auto task = [&] {
    std::vector<std::unique_ptr<GuardedArray>> memory;
    std::vector<OutputView> views;
    for (const auto& [name, before, after] : operands) {
      OutputView& view =
          views.emplace_back(OutputView{TensorSpec(after != nullptr ? *after : *before)});
      if (!view.present) continue;
      const NamedArray array = {name.c_str(), static_cast<size_t>(view.shape.element_count()),
                                element_bytes(view.dtype), after != nullptr ? "output" : "input"};
      // Without the bounds check, leave slack, so that an overrun by a row or two lands
      // in unused memory.
      const Placement placement = {
          guards_bounds ? setup.guard_side : GuardSide::kNeither, setup.fences,
          std::max(array.element_bytes, record.alignment_bytes),
          record.readable_padding_bytes +
              (guards_bounds ? 0 : (array.count + 64) * array.element_bytes)};
      view.data =
          memory.emplace_back(std::make_unique<GuardedArray>(array, placement))->bytes().data();
      unpoison(view.data, view.size_bytes() + record.readable_padding_bytes);
      if (before == nullptr)
        std::memset(view.data, std::to_integer<int>(setup.outputs), view.size_bytes());
      if (before != nullptr) std::memcpy(view.data, before->view().data, view.size_bytes());
    }
    try {
      std::optional<TeamScope> threads;
      if (team != nullptr) threads.emplace(*team);
      std::optional<GuardedWorkspaces> workspaces;
      if (guards_bounds)
        workspaces.emplace(
            GuardedWorkspaces::Settings{setup.guard_side, setup.fences, setup.scratch});
      Probe probe;
      probe.fill = setup.scratch;
      probe.forbids_other_tensors = guards_operands;
      probe.ignores_fences = !guards_bounds;
      const ProbeScope scope(&probe);
      body(views);
    } catch (...) {
      outcome.error = current_message();
    }
    outcome.blas_read = take_blas_read();
    for (const auto& array : memory) {
      if (const std::byte* damage = guards_bounds ? array->damage() : nullptr)
        report(array->overflow(damage, "written", stack_at("", trace_to(function))));
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      const auto& [name, before, after] = operands[i];
      if (after != nullptr) std::copy_n(views[i].data, after->bytes.size(), after->bytes.begin());
      if (after != nullptr || !guards_operands) continue;
      Array now = *before;
      std::copy_n(views[i].data, now.bytes.size(), now.bytes.begin());
      if (const auto place = first_difference({now}, {*before})) {
        report(finding_at(kUndeclaredWrite, function,
                          fmt::format("an input was changed: {}{}, and was {}", name,
                                      now.describe(place->index), before->element(place->index)),
                          "other tasks may be reading it; work on a copy in a Workspace"));
      }
    }
  };
  Engine& engine = current_engine();
  const Var done = engine.new_var();
  engine.push({.name = record.name, .writes = {done}}, task);
  engine.wait(done);
  engine.delete_var(done);
}

Outcome Subject::run(void (*kernel)(const KernelArgs&), MemorySetup setup) const {
  Outcome outcome = {Arrays(output_specs.begin(), output_specs.end())};
  std::vector<Operand> operands;
  for (size_t i = 0; i < inputs.size(); ++i)
    operands.push_back({input_name(record, i), &inputs[i], nullptr});
  for (size_t i = 0; i < output_specs.size(); ++i)
    operands.push_back({name_of_output(i), nullptr, &outcome.arrays[i]});
  run_guarded(reinterpret_cast<void*>(kernel), setup, operands, outcome,
              [&](std::span<const OutputView> views) {
                run_kernel(record, kernel,
                           {read_only(views.first(inputs.size())), views.subspan(inputs.size()),
                            call.params()});
              });
  return outcome;
}

Outcome Subject::run_gradient(const Arrays& outputs, const Arrays& output_grads,
                              std::span<const GradRequest> requests, MemorySetup setup,
                              const Arrays* before) const {
  Outcome outcome;
  for (size_t i = 0; i < inputs.size(); ++i) {
    outcome.arrays.emplace_back(requests[i] == GradRequest::kNull
                                    ? TensorSpec{DType::kBool, {0}, false}
                                    : TensorSpec(inputs[i]));
  }
  std::vector<Operand> operands;
  for (size_t i = 0; i < inputs.size(); ++i)
    operands.push_back({input_name(record, i), &inputs[i], nullptr});
  for (size_t i = 0; i < outputs.size(); ++i)
    operands.push_back({name_of_output(i), &outputs[i], nullptr});
  for (size_t i = 0; i < outputs.size(); ++i)
    operands.push_back({"the gradient of " + name_of_output(i), &output_grads[i], nullptr});
  for (size_t i = 0; i < inputs.size(); ++i) {
    operands.push_back(
        {name_of_gradient(i), before != nullptr ? &(*before)[i] : nullptr, &outcome.arrays[i]});
  }
  run_guarded(
      reinterpret_cast<void*>(record.gradient), setup, operands, outcome,
      [&](std::span<const OutputView> views) {
        std::vector<GradView> targets;
        for (size_t i = 0; i < inputs.size(); ++i)
          targets.push_back(
              {requests[i], {TensorSpec(inputs[i]), views.last(inputs.size())[i].data}});
        record.gradient({read_only(views.first(inputs.size())),
                         read_only(views.subspan(inputs.size(), outputs.size())),
                         read_only(views.subspan(inputs.size() + outputs.size(), outputs.size())),
                         targets, call.params()});
      });
  return outcome;
}

Outcome Subject::run_sample_gradient(MemorySetup setup) const {
  const Arrays& outputs = *results();
  return run_gradient(outputs, sample_gradients(outputs, 0), requests(GradRequest::kWrite), setup);
}

const Arrays* Subject::results() const {
  if (!results_) {
    results_ = run(record.kernel);
    if (results_->error) {
      report(finding(kWrongResult, record.kernel,
                     "the kernel refused arguments that the generator made: " + *results_->error));
    }
  }
  return results_->error ? nullptr : &results_->arrays;
}

bool Subject::has_gradient(size_t input) const {
  const auto is_complex = [](const TensorSpec& spec) {
    return kComplexDTypes.contains(spec.dtype);
  };
  const auto receives_gradient = [&](size_t i) {
    return is_real_valued(output_specs[i]) && !is_saved_output(record, i);
  };
  return record.gradient != nullptr && is_real_valued(inputs[input]) &&
         input_spec(record, input).differentiable &&
         std::ranges::any_of(std::views::iota(size_t{0}, output_specs.size()), receives_gradient) &&
         std::ranges::none_of(output_specs, is_complex);
}

std::vector<GradRequest> Subject::requests(GradRequest request) const {
  std::vector<GradRequest> result;
  for (size_t i = 0; i < inputs.size(); ++i)
    result.push_back(has_gradient(i) ? request : GradRequest::kNull);
  return result;
}

bool Subject::has_gradients() const {
  return std::ranges::count(requests(GradRequest::kWrite), GradRequest::kWrite) > 0;
}

Array random_weights(const Array& output, Random& random) {
  std::vector<double> values = output.reals();
  for (double& value : values) {
    const double unit = random.signed_unit();
    value = std::isfinite(value) ? std::copysign(0.25, unit) + (0.75 * unit) : 0;
  }
  Array weights{TensorSpec(output)};
  weights.set_reals(values);
  return weights;
}

Arrays Subject::sample_gradients(const Arrays& outputs, uint64_t seed) const {
  Random random(seed);
  Arrays gradients;
  for (const Array& output : outputs) {
    const bool gets_one = is_real_valued(output) && !is_saved_output(record, gradients.size());
    gradients.push_back(gets_one ? random_weights(output, random) : Array(Tensor()));
  }
  return gradients;
}

std::string Subject::name_of_output(size_t index) const {
  return output_name(record, index, output_specs.size());
}

std::string Subject::name_of_gradient(size_t input) const {
  return "the gradient of " + input_name(record, input);
}

Finding Subject::finding_at(FindingKind kind, void* function, const std::string& message,
                            std::string hint) const {
  return {.kind = kind,
          .message = fmt::format("{}\n  in {}", message, to_string(call)),
          .stacks = {stack_at("", trace_to(function))},
          .hint = std::move(hint)};
}

}  // namespace tensan::internal
