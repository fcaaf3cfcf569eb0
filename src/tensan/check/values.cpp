// The checks of a kernel's results: against the reference, and in place.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tensan/check/checks.h"
#include "tensan/ops/dispatch.h"

namespace tensan::internal {
namespace {

Subject nudged(const Subject& subject, double fraction, Random& random) {
  Subject nearby = subject;
  for (Array& input : nearby.inputs) {
    if (!is_inexact(input.dtype)) continue;
    std::vector<double> values = input.reals();
    for (double& value : values) value *= 1 + (fraction * random.signed_unit());
    input.set_reals(values);
  }
  return nearby;
}

// How far a function's output moves when the inputs do by `tolerance`. One that is small only
// because its terms cancel moves a long way, and so does one with much rounding in it.
double sensitivity(const Subject& subject, void (*function)(const KernelArgs&), const Array& result,
                   size_t output, double tolerance) {
  constexpr int kTries = 4;
  const std::vector<double> original = result.reals();
  Random random(0);
  double farthest = 0;
  for (int i = 0; i < kTries; ++i) {
    const Outcome moved = nudged(subject, tolerance, random).run(function);
    if (moved.error) continue;
    const std::vector<double> values = moved.arrays[output].reals();
    for (size_t k = 0; k < values.size(); ++k)
      farthest = std::fmax(farthest, std::abs(values[k] - original[k]));
  }
  return farthest;
}

// `is_direct` says that running the kernel again would give `actual`.
std::optional<int64_t> first_error(const Subject& subject, const Array& actual,
                                   const Array& expected, size_t output, bool is_direct) {
  const std::optional<int64_t> unequal = first_excess(actual, expected, {});
  if (!unequal || subject.record.accuracy == Accuracy::kExact || !is_inexact(actual.dtype))
    return unequal;

  // A result is no more precise than the arithmetic in the inputs' dtype.
  const Precision* precision = &precision_of(actual.dtype);
  double input_size = 0;
  double term_count = 1;
  for (const Array& input : subject.inputs) {
    if (!is_inexact(input.dtype)) continue;
    if (precision_of(input.dtype).epsilon > precision->epsilon)
      precision = &precision_of(input.dtype);
    input_size = std::max(input_size, input.largest_finite());
    term_count = std::max(term_count, static_cast<double>(input.count()));
  }
  if (subject.record.accuracy == Accuracy::kElementwise) {
    const double underflow =
        actual.dtype == DType::kFloat16 ? precision->least / 256 : precision->least;
    return first_excess(actual, expected, {precision->elementwise_tolerance, underflow});
  }

  const double tolerance = precision->accumulated_tolerance;
  Limit limit = {.absolute = (tolerance * expected.largest_finite()) +
                             (8 * precision->epsilon * std::max(input_size, 1.0))};
  if (!first_excess(actual, expected, limit)) return std::nullopt;

  // What rounding can come to at the very worst, in any order of summation.
  const double terms_each = term_count / static_cast<double>(actual.count());
  const double worst =
      input_size * ((tolerance * std::sqrt(term_count)) +
                    (precision->epsilon * terms_each * terms_each * std::max(input_size, 1.0)));
  if (const auto index = first_excess(actual, expected, {.absolute = limit.absolute + worst}))
    return index;

  double moves = sensitivity(subject, subject.record.reference, expected, output, tolerance);
  if (is_direct)
    moves += 4 * sensitivity(subject, subject.record.kernel, actual, output, tolerance);
  limit.absolute += moves;
  return first_excess(actual, expected, limit);
}

// Adding equal terms one by one rounds the same way every time, which can take a correct kernel far
// beyond the tolerance. That stops when the terms are made unequal, and a fault does not.
bool is_long_sum_right_nearby(const Subject& subject, size_t output) {
  constexpr int64_t kLongSum = 256;
  const int64_t count = subject.output_specs[output].shape.element_count();
  const auto is_long = [&](const Array& input) {
    return is_inexact(input.dtype) && input.count() >= kLongSum * count;
  };
  if (subject.record.accuracy != Accuracy::kAccumulated ||
      !is_inexact(subject.output_specs[output].dtype) ||
      std::ranges::none_of(subject.inputs, is_long)) {
    return false;
  }
  Random random(0);
  const Subject nearby = nudged(subject, 0.25, random);
  const Outcome actual = nearby.run(subject.record.kernel);
  const Outcome expected = nearby.run(subject.record.reference);
  return !actual.error && !expected.error &&
         !first_error(nearby, actual.arrays[output], expected.arrays[output], output,
                      /*is_direct=*/true);
}

std::vector<InputView> views_of(const Arrays& arrays) {
  std::vector<InputView> views;
  for (const Array& array : arrays) views.push_back(array.view());
  return views;
}

void run_in_place(const Subject& subject, size_t input, size_t output) {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  for (const Array& array : subject.inputs) inputs.push_back(array.to_tensor());
  for (const TensorSpec& spec : subject.output_specs)
    outputs.push_back(Tensor::zeros(spec.dtype, spec.shape));
  outputs[output] = inputs[input];
  const std::string circumstance =
      fmt::format("with {} in the memory of {}, ", subject.name_of_output(output),
                  input_name(subject.record, input));
  const auto blame = [&](const std::string& problem) {
    report(subject.finding(kWrongResult, subject.record.kernel, circumstance + problem));
  };

  Arrays results;
  try {
    OpCall(subject.record, inputs, subject.call.params()).run_into(outputs);
    for (const Tensor& tensor : outputs) results.emplace_back(tensor);
  } catch (const Error& error) {
    if (subject.record.in_place) blame(fmt::format("the kernel fails: {}", error.what()));
    return;
  }
  if (!subject.record.in_place) return blame("the call is not refused");
  if (!first_difference(results, *subject.results())) return;
  if (std::optional<Finding> finding = judge_values(subject, results, circumstance)) {
    finding->hint =
        "read each input element before writing over it, or take .in_place off the record";
    report(*finding);
  }
}

}  // namespace

std::optional<Finding> judge_values(const Subject& subject, const Arrays& outputs,
                                    std::string_view circumstance) {
  const OpRecord& record = subject.record;
  const auto wrong = [&](const std::string& problem) {
    return subject.finding(kWrongResult, record.kernel, std::string(circumstance) + problem);
  };
  if (record.verify != nullptr) {
    const auto problem =
        record.verify({views_of(subject.inputs), views_of(outputs), subject.call.params()});
    if (problem) return wrong(*problem);
  }
  if (record.reference == nullptr) return std::nullopt;

  const Outcome expected = subject.run(record.reference);
  if (expected.error) {
    return subject.finding(
        kWrongResult, record.reference,
        "the reference refused arguments that the kernel took: " + *expected.error);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto index =
        first_error(subject, outputs[i], expected.arrays[i], i, circumstance.empty());
    if (index && !(circumstance.empty() && is_long_sum_right_nearby(subject, i))) {
      return wrong(fmt::format("{}{}, but the reference has {}", subject.name_of_output(i),
                               outputs[i].describe(*index), expected.arrays[i].element(*index)));
    }
  }
  return std::nullopt;
}

void check_values(const Trial& trial) {
  if (const Arrays* outputs = trial.subject.results()) {
    if (const auto finding = judge_values(trial.subject, *outputs)) report(*finding);
  }
}

void check_in_place(const Trial& trial) {
  const Subject& subject = trial.subject;
  if (subject.results() == nullptr) return;
  for (size_t input = 0; input < subject.inputs.size(); ++input) {
    for (size_t output = 0; output < subject.output_specs.size(); ++output) {
      if (TensorSpec(subject.inputs[input]) == subject.output_specs[output])
        run_in_place(subject, input, output);
    }
  }
}

}  // namespace tensan::internal
