// The check that results do not depend on the scheduler or the number of threads.

#include <fmt/format.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "tensan/check/differences.h"
#include "tensan/diag/crash/last_words.h"
#include "tensan/engine/core/core.h"
#include "tensan/tensor/access.h"
#include "tensan/tensor/probe.h"

namespace tensan::internal {
namespace {

constexpr std::array kSettings = {"engine=naive:workers=1",
                                  "engine=threaded:workers=1",
                                  "engine=threaded:workers=2",
                                  "engine=threaded:workers=5",
                                  "engine=shuffle:workers=1",
                                  "engine=audit",
                                  "engine=threaded:workers=3:parallel=openmp"};

// Copies a tensor to the current engine, keeping its strides and its alignment.
Tensor moved_here(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  const Shape all = TensorAccess::storage_shape(tensor);
  const Tensor storage = Array(TensorAccess::view(tensor, all, all.dense_strides(), 0)).to_tensor();
  return TensorAccess::view(storage, tensor.shape(), tensor.strides(),
                            TensorAccess::offset(tensor));
}

constinit const OpRecord* uncleared = nullptr;

// A copy of the record whose kernel gets zeroed outputs and scratch memory, so that only the
// schedule varies. The copy is valid until this is next called.
OpRecord on_cleared_memory(const OpRecord& record) {
  uncleared = &record;
  OpRecord copy = record;
  copy.kernel = [](const KernelArgs& args) {
    for (const OutputView& output : args.outputs) std::memset(output.data, 0, output.size_bytes());
    Probe probe;
    probe.fill = std::byte{0};
    const ProbeScope scope(&probe);
    uncleared->kernel(args);
  };
  return copy;
}

// Returns the outputs and the gradients. `operands` keeps the call's other tensors alive.
std::vector<Tensor> push_call(const OpRecord& record, const Subject& subject, const Arrays& weights,
                              std::vector<Tensor>& operands) {
  std::vector<Tensor> inputs;
  for (const Tensor& input : subject.call.inputs())
    inputs.push_back(operands.emplace_back(moved_here(input)));
  const OpCall call(record, inputs, subject.call.params());
  std::vector<Tensor> results = call.run();
  if (!subject.has_gradients()) return results;

  std::vector<Tensor> output_grads;
  for (const Array& weight : weights)
    output_grads.push_back(operands.emplace_back(weight.to_tensor()));
  std::vector<GradTarget> targets(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (subject.has_gradient(i))
      targets[i] = {GradRequest::kWrite, Tensor::zeros(inputs[i].dtype(), inputs[i].shape())};
  }
  call.run_gradient(results, output_grads, targets);
  for (const GradTarget& target : targets) results.push_back(target.tensor);
  return results;
}

}  // namespace

Engine& audit_engine(std::string_view settings, double timeout_s) {
  static auto* const engines = new std::map<std::string, Engine*>;
  if (engines->empty()) {
    // libomp cannot shut down while a worker that has used it is alive.
    std::atexit([] {
      for (const auto& [name, each] : *engines) {
        if (each != nullptr) Core::of(*each).shut_down(Core::Shutdown::kExit);
      }
    });
  }
  Engine*& engine = (*engines)[std::string(settings)];
  if (engine == nullptr) {
    Options base = options();
    base.parallel = ParallelKind::kEngine;
    base.push_traces = Toggle::kOff;  // The traces would show only the audit's own code.
    base.hang_timeout_s = timeout_s;
    const KeepReplay keep;  // Keep the case's replay command, which covers the schedule too.
    engine = new Engine(parse_options(settings, base));
  }
  return *engine;
}

std::vector<Outcome> run_on_engine(const Subject& subject, int calls) {
  const Arrays weights =
      subject.has_gradients() ? subject.sample_gradients(*subject.results(), 0) : Arrays();
  const OpRecord record = on_cleared_memory(subject.record);
  std::vector<Tensor> operands;
  std::vector<std::vector<Tensor>> results;
  for (int i = 0; i < calls; ++i) results.push_back(push_call(record, subject, weights, operands));
  std::vector<Outcome> outcomes(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    for (const Tensor& result : results[i]) {
      try {
        outcomes[i].arrays.emplace_back(result);
      } catch (...) {
        outcomes[i].error = current_message();
      }
    }
  }
  // Memory that a worker frees later looks like a leak to a fuzzer, whose leak check is slow.
  operands.clear();
  results.clear();
  drain_engine();
  return outcomes;
}

void drain_engine() {
  while (true) {
    try {
      return current_engine().wait_all();
    } catch (...) {  // NOLINT(bugprone-empty-catch): each error is thrown once.
    }
  }
}

void check_schedulers(const Trial& trial) {
  const Subject& subject = trial.subject;
  if (subject.results() == nullptr) return;
  trial.note_exercised();
  const size_t output_count = subject.output_specs.size();
  std::optional<Arrays> first;
  for (const std::string_view settings : kSettings) {
    const EngineScope scope(audit_engine(settings, trial.timeout_s));
    // Two concurrent calls expose scratch memory that is shared between calls.
    for (const auto& [arrays, error, blas_read] :
         run_on_engine(subject, settings.ends_with("=2") ? 2 : 1)) {
      if (error)
        return report(subject.finding(kWrongResult, subject.record.kernel,
                                      fmt::format("under {} it fails: {}", settings, *error)));
      if (!first) first = arrays;
      const std::optional<Place> place = first_difference(arrays, *first);
      if (!place || is_repeated(subject, arrays, *first)) continue;
      const auto [which, index] = *place;
      const bool is_output = which < output_count;
      const std::string message = fmt::format(
          "{}{} under {}, but {} under {}",
          is_output ? subject.name_of_output(which)
                    : subject.name_of_gradient(which - output_count),
          arrays[which].describe(index), settings, (*first)[which].element(index), kSettings[0]);
      const char* hint =
          "cut the work by its size alone, keep chunks apart, and combine them in a fixed order";
      return report(is_output
                        ? subject.finding(kWrongResult, subject.record.kernel, message, hint)
                        : subject.finding(kWrongGradient, subject.record.gradient, message, hint));
    }
  }

  // The other checks saw dense, aligned copies of the inputs.
  first->erase(first->begin() + std::ssize(subject.output_specs), first->end());
  if (!first_difference(*first, *subject.results())) return;
  if (const auto finding = judge_values(subject, *first, "with the inputs as they are laid out, "))
    report(*finding);
}

}  // namespace tensan::internal
