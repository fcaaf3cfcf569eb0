// The check that invalid arguments give a clear error. It changes valid ones, one thing at a time.
// A change may be valid too, so one that is accepted need only run without a fault.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tensan/check/checks.h"
#include "tensan/ops/dispatch.h"
#include "tensan/ops/sampler.h"
#include "tensan/tensor/convert.h"

namespace tensan::internal {
namespace {

enum class Expectation : uint8_t { kSafe, kSafeToInfer, kRefused };

void try_arguments(const Trial& trial, const Sample& sample, Expectation expectation) {
  const OpRecord& record = trial.subject.record;
  const auto expect_clear = [&](std::string_view message, const Subject& subject, auto* function) {
    if (!message.empty() && message != record.name + ": ") return;
    report(subject.finding(
        kMishandledError, function, "invalid arguments were refused without a message",
        "throw a tensan::Error that says what was expected, and what was given"));
  };
  trial.note_exercised();
  std::optional<OpCall> call;
  try {
    call.emplace(record, sample.inputs, sample.params);
  } catch (...) {
    return expect_clear(current_message(), trial.subject, record.infer);
  }

  constexpr int64_t kMostElements = 1 << 16;
  const auto is_huge = [](const TensorSpec& spec) {
    return spec.shape.element_count() > kMostElements;
  };
  if (expectation == Expectation::kSafeToInfer ||
      std::ranges::any_of(call->output_specs(), is_huge))
    return;
  trial.announce(*call, 0);
  Subject subject(*call);
  subject.guards_bounds = trial.subject.guards_bounds;
  const Outcome outcome = subject.run(record.kernel, {.guard_side = GuardSide::kEnd});
  if (outcome.error) return expect_clear(*outcome.error, subject, record.kernel);
  if (expectation == Expectation::kRefused) {
    return report(subject.finding(kMishandledError, record.infer,
                                  "arguments from sample_invalid were accepted"));
  }
  check_reads_stay_inside(subject);
}

// A tensor of the new shape, filled by repeating the array's values.
Tensor resized(const Array& array, const Shape& shape) {
  Array result({array.dtype, shape});
  for (size_t i = 0; i < result.bytes.size() && !array.bytes.empty(); ++i)
    result.bytes[i] = array.bytes[i % array.bytes.size()];
  return result.to_tensor();
}

std::vector<Tensor> variants_of(const Subject& subject, size_t index) {
  const Array& input = subject.inputs[index];
  const Shape& shape = input.shape;
  std::vector<Tensor> variants;
  if (!input.present) return variants;
  if (shape.rank() < kMaxRank) variants.push_back(resized(input, shape.append({2})));
  if (shape.rank() > 0) variants.push_back(resized(input, shape.drop_first(1)));
  if (shape.rank() > 1) variants.push_back(resized(input, {}));
  for (int axis = 0; axis < shape.rank(); ++axis) {
    variants.push_back(resized(input, shape.with(axis, shape[axis] + 1)));
    if (shape[axis] > 1) variants.push_back(resized(input, shape.with(axis, shape[axis] - 1)));
    if (shape[axis] > 0) variants.push_back(resized(input, shape.with(axis, 0)));
  }

  const InputRole role = input_spec(subject.record, index).role;
  if (role == InputRole::kOther) variants.push_back(input.as(DType::kInt8).to_tensor());
  if (role == InputRole::kData || !kIndexDTypes.contains(input.dtype)) return variants;
  int64_t past_all = 0;
  for (const Array& each : subject.inputs) past_all = std::max(past_all, each.count());
  for (const int64_t value : {past_all, int64_t{-1}, -past_all - 1}) {
    variants.push_back(Tensor::full(input.dtype, shape, static_cast<double>(value)));
  }
  return variants;
}

void vary_parameter(const Trial& trial, const Sample& valid, const ParamSpec& spec) {
  const auto attempt = [&](const ParamValue& value, Expectation expectation = Expectation::kSafe) {
    Sample sample = valid;
    sample.params.set(spec.name, value);
    try_arguments(trial, sample, expectation);
  };
  const bool is_list = spec.type == ParamType::kIntegers || spec.type == ParamType::kReals;
  const bool is_real = spec.type == ParamType::kReal || spec.type == ParamType::kReals;
  if (spec.type == ParamType::kWord) attempt("?");
  if (spec.may_be_none) attempt({});
  if (spec.type == ParamType::kWord || spec.type == ParamType::kFlag) return;

  // A list is varied in its last number, too.
  const ParamType given = valid.params[spec.name].type();
  std::vector<int64_t> list;
  if (given == ParamType::kIntegers && !is_real)
    list.assign(valid.params.integers(spec.name).begin(), valid.params.integers(spec.name).end());
  for (const int64_t value :
       {int64_t{0}, int64_t{-1}, int64_t{-99}, int64_t{99}, INT64_MIN, INT64_MAX}) {
    // The int64 limits may be valid yet take for ever to run, so only `infer` is tried on them.
    const Expectation expectation =
        value == INT64_MIN || value == INT64_MAX ? Expectation::kSafeToInfer : Expectation::kSafe;
    attempt(value, expectation);
    if (list.empty()) continue;
    list.back() = value;
    attempt(list, expectation);
  }
  if (is_real) attempt(std::nan(""));
  if (is_list) attempt(std::vector<int64_t>());
  if (is_list) attempt(std::vector<int64_t>(7, 1));
}

}  // namespace

void check_invalid_arguments(const Trial& trial) {
  const Subject& subject = trial.subject;
  if (trial.source.size > 0) return;
  if (subject.record.sample_invalid != nullptr) {
    Sampler sampler(trial.source.choices);
    try_arguments(trial, subject.record.sample_invalid(sampler, trial.source.dtype),
                  Expectation::kRefused);
  }
  const Sample valid = {{subject.call.inputs().begin(), subject.call.inputs().end()},
                        subject.call.params()};
  for (size_t i = 0; i < valid.inputs.size(); ++i) {
    Sample sample = valid;
    for (const Tensor& variant : variants_of(subject, i)) {
      sample.inputs[i] = variant;
      try_arguments(trial, sample, Expectation::kSafe);
    }
  }
  for (const ParamSpec& spec : subject.record.params) vary_parameter(trial, valid, spec);
}

}  // namespace tensan::internal
