// The checks of a kernel's results: against the reference, and in place.

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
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

using Kernel = void (*)(const KernelArgs&);

// One output of `function`, less that of `baseline` if there is one. Empty if either throws.
std::vector<double> values_of(const Subject& subject, Kernel function, Kernel baseline,
                              size_t output) {
  const Outcome outcome = subject.run(function);
  if (outcome.error) return {};
  std::vector<double> values = outcome.arrays[output].reals();
  if (baseline == nullptr) return values;
  std::vector<double> errors = values_of(subject, baseline, nullptr, output);
  for (size_t i = 0; i < errors.size(); ++i) errors[i] = values[i] - errors[i];
  return errors;
}

// How far values_of() moves when each input is perturbed by up to `fraction` of itself.
double sensitivity(const Subject& subject, Kernel function, size_t output, double fraction,
                   Kernel baseline = nullptr) {
  constexpr int kTries = 4;
  const std::vector<double> original = values_of(subject, function, baseline, output);
  if (original.empty()) return 0;
  Random random(0);
  double farthest = 0;
  for (int i = 0; i < kTries; ++i) {
    const std::vector<double> values =
        values_of(nudged(subject, fraction, random), function, baseline, output);
    for (size_t k = 0; k < values.size(); ++k)
      farthest = std::fmax(farthest, std::abs(values[k] - original[k]));
  }
  return farthest;
}

// What bounds the rounding in an output.
struct Arithmetic {
  Arithmetic(const Subject& subject, DType output) : precision(&precision_of(output)) {
    for (size_t i = 0; i < subject.inputs.size(); ++i) {
      const Array& input = subject.inputs[i];
      // Integers that are data, not indices, are rounded on their way to an inexact result.
      const bool is_data = input_spec(subject.record, i).role == InputRole::kData;
      if (!is_inexact(input.dtype) && !is_data) continue;
      // A result is no more precise than the arithmetic in the inputs' dtype.
      if (is_inexact(input.dtype) && precision_of(input.dtype).epsilon > precision->epsilon)
        precision = &precision_of(input.dtype);
      input_size = std::max(input_size, input.largest_finite());
      input_count = std::max(input_count, static_cast<double>(input.count()));
      for (const int64_t extent : input.shape.extents())
        longest_axis = std::max(longest_axis, static_cast<double>(extent));
    }
    const Precision* const working = precision_of(subject.record.working_precision);
    is_narrowed = working != nullptr && working->epsilon > precision->epsilon;
    if (is_narrowed) precision = working;
  }

  // The most that rounding can change a sum of `terms` whose sizes add up to `total`, in any order:
  // each addition is off by half an epsilon of a partial sum. The bound is capped at a quarter of
  // `total`, beyond which a sum is useless.
  double summation_error(double terms, double total) const {
    return std::min(terms * precision->epsilon / 2, 0.25) * total;
  }

  // As a sum grows, its unit in the last place nears the size of a term, and even unequal terms
  // round with a bias. In single precision that shows from about a million terms; half precision
  // gets the same allowance as single.
  double summation_bias(double terms, double total) const {
    const double share = terms * std::min<double>(precision->epsilon, FLT_EPSILON) / 2;
    return share * share * total;
  }

  const Precision* precision;
  bool is_narrowed = false;  // Whether that is the record's working precision.
  double input_size = 0;     // Each of these is the largest among the inputs.
  double input_count = 1;
  double longest_axis = 1;
};

// Estimates the sum of the magnitudes of an output's terms. If the terms cancel, the output itself
// understates that. But perturbing each term at random moves the output by the root of the sum
// of their squares.
double total_of_terms(const Subject& subject, const Arithmetic& arithmetic, const Array& expected,
                      size_t output, double terms) {
  constexpr double kFraction = 1.0 / 64;
  const double root =
      std::sqrt(3) * sensitivity(subject, subject.record.reference, output, kFraction) / kFraction;
  const double largest_term = arithmetic.input_size * std::max(arithmetic.input_size, 1.0);
  return std::max(expected.largest_finite(),
                  std::min(std::sqrt(terms) * root, terms * largest_term));
}

enum class Ties : uint8_t { kMayExcuse, kAreGone };

bool is_right_without_ties(const Subject& subject, size_t output);

std::optional<int64_t> first_error(const Subject& subject, const Array& actual,
                                   const Array& expected, size_t output, Ties ties) {
  const std::optional<int64_t> unequal = first_excess(actual, expected, {});
  if (!unequal || subject.record.accuracy == Accuracy::kExact || !is_inexact(actual.dtype))
    return unequal;

  const Arithmetic arithmetic(subject, actual.dtype);
  const Precision& precision = *arithmetic.precision;
  const double most =
      arithmetic.is_narrowed ? std::min(precision.most, precision_of(actual.dtype).most) : 0;
  if (subject.record.accuracy == Accuracy::kElementwise) {
    const bool has_subnormals =
        actual.dtype == DType::kFloat16 || (arithmetic.is_narrowed && precision.least > FLT_MIN);
    const double underflow = has_subnormals ? precision.least / 256 : precision.least;
    return first_excess(actual, expected, {precision.elementwise_tolerance, underflow, most});
  }

  const double tolerance = precision.accumulated_tolerance;
  const double roundings = arithmetic.is_narrowed ? 1 : 8;
  const double usual = (tolerance * expected.largest_finite()) +
                       (roundings * precision.epsilon * std::max(arithmetic.input_size, 1.0));
  if (!first_excess(actual, expected, {.absolute = usual, .most = most})) return std::nullopt;

  // A larger error must be explained by one of the allowances below. Together they are capped at
  // the worst rounding error of a sum, plus the tolerance accumulated over all the inputs.
  const double terms = std::max(arithmetic.input_count / static_cast<double>(actual.count()), 1.0);
  const double total = total_of_terms(subject, arithmetic, expected, output, terms);
  const double ceiling = arithmetic.summation_error(terms, total) +
                         (tolerance * arithmetic.input_size * std::sqrt(arithmetic.input_count));
  const auto first_beyond = [&](double excused) {
    return first_excess(actual, expected,
                        {.absolute = usual + std::min(excused, ceiling), .most = most});
  };
  if (const auto index = first_beyond(ceiling)) return index;

  // Allow for cancellation: an output that is small only because its terms cancel is very sensitive
  // to the inputs.
  double excused = sensitivity(subject, subject.record.reference, output, tolerance) +
                   arithmetic.summation_bias(terms, total);
  if (!first_beyond(excused)) return std::nullopt;

  // Allow for the kernel's own rounding noise. Measure it at nearby inputs; otherwise a bug that
  // only these exact inputs trigger would count as noise. A narrow format's tolerance is wide
  // enough to move the true result a long way, so that movement is taken out.
  Random random(1);
  excused +=
      4 * sensitivity(nudged(subject, tolerance, random), subject.record.kernel, output, tolerance,
                      arithmetic.is_narrowed ? subject.record.reference : nullptr);
  const std::optional<int64_t> index = first_beyond(excused);
  if (!index || ties == Ties::kAreGone) return index;

  // Allow for ties: adding equal terms one by one rounds the same way every time. If that is the
  // cause, the error goes away once the terms differ.
  excused += arithmetic.summation_error(std::max(terms, arithmetic.longest_axis),
                                        std::max(total, arithmetic.input_size));
  if (const auto beyond = first_beyond(excused)) return beyond;
  return is_right_without_ties(subject, output) ? std::nullopt : index;
}

bool is_right_without_ties(const Subject& subject, size_t output) {
  Random random(0);
  const Subject nearby = nudged(subject, 0.25, random);
  const Outcome actual = nearby.run(subject.record.kernel);
  const Outcome expected = nearby.run(subject.record.reference);
  return !actual.error && !expected.error &&
         !first_error(nearby, actual.arrays[output], expected.arrays[output], output,
                      Ties::kAreGone);
}

// NaN matches NaN, so outputs that hold nothing else test nothing.
bool holds_a_number(const Array& array) {
  if (!is_inexact(array.dtype)) return !array.bytes.empty();
  return std::ranges::any_of(array.reals(), [](double value) { return !std::isnan(value); });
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
    if (const auto index =
            first_error(subject, outputs[i], expected.arrays[i], i, Ties::kMayExcuse)) {
      return wrong(fmt::format("{}{}, but the reference has {}", subject.name_of_output(i),
                               outputs[i].describe(*index), expected.arrays[i].element(*index)));
    }
  }
  return std::nullopt;
}

void check_values(const Trial& trial) {
  if (const Arrays* outputs = trial.subject.results()) {
    if (std::ranges::any_of(*outputs, holds_a_number)) trial.note_exercised();
    if (const auto finding = judge_values(trial.subject, *outputs)) report(*finding);
  }
}

void check_in_place(const Trial& trial) {
  const Subject& subject = trial.subject;
  if (subject.results() == nullptr) return;
  for (size_t input = 0; input < subject.inputs.size(); ++input) {
    for (size_t output = 0; output < subject.output_specs.size(); ++output) {
      if (TensorSpec(subject.inputs[input]) != subject.output_specs[output]) continue;
      trial.note_exercised();
      run_in_place(subject, input, output);
    }
  }
}

}  // namespace tensan::internal
