#include "tensan/check/differences.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "tensan/ops/dispatch.h"

namespace tensan::internal {
namespace {

Subject widened(const Subject& subject) {
  const DType widest =
      subject.record.dtypes.contains(DType::kFloat64) ? DType::kFloat64 : DType::kFloat32;
  if (!subject.record.dtypes.contains(widest) || subject.record.measure != nullptr) return subject;
  Subject wide = subject;
  std::vector<TensorSpec> specs;
  for (Array& input : wide.inputs) {
    if (is_real_valued(input)) input = input.as(widest);
    specs.push_back(input);
  }
  try {
    wide.output_specs = subject.record.infer(specs, subject.call.params());
  } catch (const std::exception&) {
    return subject;  // Cannot widen: an input that is not kData fixes the dtype.
  }
  return wide;
}

}  // namespace

Linearization::Linearization(const Subject& subject, uint64_t seed)
    : subject_(subject), wide_(widened(subject)), function_(subject.record.kernel) {
  // A kernel that rounds to a few bits is a staircase, so its reference shows the slope better.
  const Precision* const working = precision_of(subject.record.working_precision);
  if (working != nullptr && subject.record.reference != nullptr) {
    function_ = subject.record.reference;
  } else if (working != nullptr) {
    epsilon_ = working->epsilon;
  }
  const Outcome outputs = subject.run(subject.record.kernel);
  const Outcome wide_outputs = wide_.run(function_);
  claimed_.error = outputs.error ? outputs.error : wide_outputs.error;
  if (claimed_.error) return;
  const Arrays weights = subject.sample_gradients(outputs.arrays, seed);
  claimed_ = subject.run_gradient(outputs.arrays, weights, subject.requests(GradRequest::kWrite));

  // Differences in double are good to about a tenth of 1e-6.
  double tolerance = working != nullptr ? working->elementwise_tolerance : 1e-6;
  double output_count = 1;
  for (size_t i = 0; i < weights.size(); ++i) {
    weights_.push_back(weights[i].reals());
    outputs_.push_back(wide_outputs.arrays[i].reals());
    if (!weights[i].present) continue;
    outputs_are_finite_ = outputs_are_finite_ && std::ranges::count(weights_.back(), 0) == 0;
    epsilon_ = std::max(epsilon_, precision_of(wide_outputs.arrays[i].dtype).epsilon);
    magnitude_ = std::max(magnitude_, wide_outputs.arrays[i].largest_finite());
    tolerance = std::max(tolerance, precision_of(weights[i].dtype).accumulated_tolerance);
    output_count += static_cast<double>(weights[i].count());
  }
  for (size_t i = 0; i < subject.inputs.size(); ++i) {
    const Array& gradient = claimed_.arrays[i];
    gradients_.push_back(gradient.reals());
    limits_.push_back(0);
    if (!gradient.present) continue;
    epsilon_ = std::max(epsilon_, precision_of(wide_.inputs[i].dtype).epsilon);
    magnitude_ = std::max(magnitude_, wide_.inputs[i].largest_finite());
    const double terms = output_count / static_cast<double>(std::max<int64_t>(gradient.count(), 1));
    limits_.back() = std::max(tolerance, precision_of(gradient.dtype).accumulated_tolerance) *
                     (gradient.largest_finite() + std::sqrt(std::max(terms, 1.0)));
  }
}

double Linearization::rounding_limit(size_t input) const { return limits_[input]; }

std::optional<Linearization::Slope> Linearization::slope(Stretch stretch, double step) const {
  Array& input = wide_.inputs[stretch.input];
  const Array original = input;
  const std::vector<double> before = original.reals();
  const std::vector<double>& gradient = gradients_[stretch.input];
  const bool is_single = stretch.last - stretch.first == 1;

  std::vector<double> after = before;
  for (auto i = static_cast<size_t>(stretch.first); std::cmp_less(i, stretch.last); ++i) {
    if (!is_single && !std::isfinite(gradient[i])) continue;
    const double unit = is_single ? 1 : Random(i).signed_unit();
    after[i] +=
        step * (std::copysign(0.5, unit) + (unit / 2)) * std::max(std::abs(before[i]), 0.25);
  }
  input.set_reals(after);
  after = input.reals();  // As they were rounded.
  const Outcome moved = wide_.run(function_);
  input = original;
  if (moved.error) return std::nullopt;

  Slope result = {};
  for (auto i = static_cast<size_t>(stretch.first); std::cmp_less(i, stretch.last); ++i) {
    const double move = (after[i] - before[i]) / step;
    if (move != 0) result.predicted += gradient[i] * move;
    result.length += move * move;
  }
  result.length = std::sqrt(result.length);
  double changed = 0;
  for (size_t k = 0; k < weights_.size(); ++k) {
    const std::vector<double> values = moved.arrays[k].reals();
    for (size_t i = 0; i < weights_[k].size(); ++i) {
      if (weights_[k][i] == 0 || values[i] == outputs_[k][i]) continue;
      result.measured += weights_[k][i] * (values[i] - outputs_[k][i]) / step;
      changed += values[i] * values[i];
    }
  }
  result.noise = 4 * epsilon_ * (std::sqrt(changed) + magnitude_) / std::abs(step);
  if (!std::isfinite(result.measured + result.noise) || result.length == 0) return std::nullopt;
  return result;
}

Comparison Linearization::compare(Stretch stretch) const {
  using enum Comparison::Result;
  // Rounding error grows as the step shrinks, and truncation error as it grows. This step
  // roughly balances them.
  const double step = std::pow(epsilon_, 0.42);
  constexpr std::array kFactors = {0.25, -0.25, 1.0, -1.0};
  std::array<Slope, kFactors.size()> slopes = {};
  const auto& [first, first_back, far, far_back] = slopes;
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  for (size_t i = 0; i < slopes.size(); ++i) {
    const std::optional<Slope> each = slope(stretch, kFactors[i] * step);
    if (!each) return {};
    slopes[i] = *each;
    const bool is_finite = std::isfinite(each->predicted);
    const double excess = each->measured - (is_finite ? each->predicted : 0);
    if (is_finite && std::abs(excess) <= first.noise + (2 * limits_[stretch.input] * each->length))
      return {kAgrees};
    least = std::min(least, excess);
    most = std::max(most, excess);
  }

  // Four slopes, from both sides and at two distances, agree only where the operator is smooth.
  const double measured = first.measured / first.length;
  const auto is_small = [](double spread, const Slope& near) {
    return std::abs(spread) <= near.noise + (std::abs(near.measured) / 100);
  };
  if (std::isfinite(first.predicted)) {
    if ((least > 0 ? least : -most) > 10 * (most - least)) return {kContradicts, measured};
  } else {
    const double largest = precision_of(subject_.inputs[stretch.input].dtype).most;
    if (!outputs_are_finite_ || std::abs(measured) >= std::sqrt(largest)) return {};
    if (is_small(most - least, first)) return {kContradicts, measured};
  }
  if (!is_small(far.measured - first.measured, first) ||
      !is_small(far_back.measured - first_back.measured, first_back)) {
    return {};
  }
  const double back = first_back.measured / first_back.length;
  return {kKink, std::abs(back) > std::abs(measured) ? back : measured};
}

bool is_as_good(const Subject& subject, const Arrays& results, const Arrays& normal) {
  if (!first_difference(results, normal)) return true;
  const size_t output_count = subject.output_specs.size();
  if (judge_values(subject, {results.data(), results.data() + output_count})) return false;
  if (!subject.has_gradients()) return true;
  const Linearization here(subject, 0);
  for (size_t i = output_count; i < results.size() && here.is_valid(); ++i) {
    if (first_excess(results[i], normal[i], {.absolute = here.rounding_limit(i - output_count)}))
      return false;
  }
  return true;
}

bool is_repeated(const Subject& subject, const Arrays& results, const Arrays& normal) {
  return subject.record.rounding_varies_with_threads ? is_as_good(subject, results, normal)
                                                     : !first_difference(results, normal);
}

}  // namespace tensan::internal
