// The check of gradients: against finite differences, and under each GradRequest.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tensan/check/differences.h"

namespace tensan::internal {
namespace {

// Finite differences are meaningless for numbers that are far larger or smaller than the step.
bool is_moderate(const Subject& subject) {
  for (const Array& input : subject.inputs) {
    if (!is_inexact(input.dtype)) continue;
    for (const double value : input.reals()) {
      if (value != 0 && !(std::abs(value) > 1e-9 && std::abs(value) < 1e4)) return false;
    }
  }
  return true;
}

// The same call, with its ties broken.
Subject moved_off_ties(const Subject& subject, uint64_t seed) {
  Subject nearby = subject;
  Random random(seed);
  for (size_t i = 0; i < nearby.inputs.size(); ++i) {
    if (!subject.has_gradient(i)) continue;
    std::vector<double> values = nearby.inputs[i].reals();
    for (double& value : values)
      value += 0.02 * random.signed_unit() * std::max(std::abs(value), 0.25);
    nearby.inputs[i].set_reals(values);
  }
  return nearby;
}

// Whether the mismatch also occurs at nearby points. At a tie, any of several gradients is a fair
// convention, but a wrong formula is wrong nearby too. A nearby point that the operator refuses
// does not excuse the mismatch.
bool recurs_nearby(const Subject& subject, Stretch stretch) {
  return std::ranges::all_of(std::array{1U, 2U}, [&](uint64_t seed) {
    const Subject nearby = moved_off_ties(subject, seed);
    const Linearization there(nearby, seed);
    return !there.is_valid() || there.compare(stretch).contradicts();
  });
}

// A convention at a kink or a tie picks among the slopes that meet there, or mixes them. So the
// steepest element of a gradient may not be much steeper than all of them.
bool is_within_the_slopes(const Subject& subject, const Linearization& here, size_t input) {
  constexpr double kLeeway = 4;
  const Array& gradient = here.claimed().arrays[input];
  const std::vector<double> values = gradient.reals();
  const auto steepness = [](double value) { return std::isnan(value) ? 0 : std::abs(value); };
  const auto steepest = std::ranges::max_element(values, {}, steepness);
  // The outputs' weights are at most 1, so a gradient this small may just be passing them on.
  if (steepest == values.end() || steepness(*steepest) <= kLeeway) return true;

  const int64_t index = steepest - values.begin();
  const Comparison found = here.compare({input, index, index + 1});
  if (found.result != Comparison::Result::kKink && !found.contradicts()) return true;
  const Subject nearby = moved_off_ties(subject, 1);
  const Linearization there(nearby, 0);
  const double slope =
      std::max(std::abs(found.measured),
               there.is_valid() ? there.claimed().arrays[input].largest_finite() : 0);
  if (steepness(*steepest) <= kLeeway * slope) return true;
  report(subject.finding(
      kWrongGradient, subject.record.gradient,
      fmt::format("{}{}, but no slope on either side or nearby is steeper than {:.6g}\n"
                  "  where the input is {}",
                  subject.name_of_gradient(input), gradient.describe(index), slope,
                  subject.inputs[input].element(index)),
      "at a kink or a tie, give one side's slope or a value between them"));
  return false;
}

std::vector<Stretch> stretches_to_try(const Array& gradient, size_t input, bool is_large) {
  const int64_t count = gradient.count();
  std::vector<Stretch> stretches;
  const auto add = [&](int64_t index) { stretches.push_back({input, index, index + 1}); };
  const int64_t singles = std::min<int64_t>(count, is_large ? 1 : 6);
  for (int64_t i = 0; i < singles; ++i)
    add(count - 1 - (i * (count - 1) / std::max<int64_t>(singles - 1, 1)));
  if (count > singles) stretches.push_back({input, 0, count});
  const std::vector<double> values = gradient.reals();
  const auto odd = std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
  if (odd != values.end()) add(odd - values.begin());
  return stretches;
}

Stretch narrowed(const Linearization& here, Stretch stretch) {
  while (stretch.last - stretch.first > 1) {
    const int64_t middle = (stretch.first + stretch.last) / 2;
    const Stretch low = {stretch.input, stretch.first, middle};
    const Stretch high = {stretch.input, middle, stretch.last};
    const bool is_low = here.compare(low).contradicts();
    if (!is_low && !here.compare(high).contradicts()) break;
    stretch = is_low ? low : high;
  }
  return stretch;
}

bool matches_differences(const Trial& trial, const Linearization& here) {
  const Subject& subject = trial.subject;
  const bool is_large = trial.source.size > 0;
  for (size_t input = 0; input < subject.inputs.size(); ++input) {
    const Array& gradient = here.claimed().arrays[input];
    for (Stretch stretch : stretches_to_try(gradient, input, is_large)) {
      const Comparison found = here.compare(stretch);
      if (found.result == Comparison::Result::kAgrees) trial.note_exercised();
      if (!found.contradicts()) continue;
      const bool is_finite = stretch.last - stretch.first > 1 ||
                             std::isfinite(gradient.reals()[static_cast<size_t>(stretch.first)]);
      if (is_finite && !recurs_nearby(subject, stretch)) continue;
      trial.note_exercised();
      stretch = narrowed(here, stretch);
      const std::string name = subject.name_of_gradient(input);
      report(subject.finding(
          kWrongGradient, subject.record.gradient,
          stretch.last - stretch.first > 1
              ? fmt::format("{} disagrees with finite differences in elements {} to {}", name,
                            stretch.first, stretch.last - 1)
              : fmt::format("{}{}, but finite differences give {:.6g}\n  where the input is {}",
                            name, gradient.describe(stretch.first), here.compare(stretch).measured,
                            subject.inputs[input].element(stretch.first))));
      return false;
    }
    if (!is_within_the_slopes(subject, here, input)) return false;
  }
  return true;
}

bool honours(const Subject& subject, const Linearization& here,
             const std::vector<GradRequest>& requests) {
  const Arrays& written = here.claimed().arrays;
  Arrays before;
  for (size_t i = 0; i < requests.size(); ++i) {
    Random random(i + 1);
    before.push_back(requests[i] == GradRequest::kNull
                         ? Array(Tensor())
                         : random_weights(Array(TensorSpec(written[i])), random));
  }
  const Arrays& outputs = *subject.results();
  const Outcome outcome = subject.run_gradient(outputs, subject.sample_gradients(outputs, 0),
                                               requests, {.guard_side = GuardSide::kEnd}, &before);

  constexpr std::array kRequestNames = {"kNull", "kWrite", "kAdd"};
  std::string names;
  for (const GradRequest each : requests)
    names +=
        fmt::format("{}{}", names.empty() ? "" : ", ", kRequestNames[static_cast<size_t>(each)]);
  const auto blame = [&](const std::string& problem) {
    report(subject.finding(kWrongGradient, subject.record.gradient,
                           fmt::format("under the requests ({}), {}", names, problem),
                           "GradView::store does what the request says"));
    return false;
  };
  if (outcome.error) return blame("the gradient fails: " + *outcome.error);
  for (size_t i = 0; i < requests.size(); ++i) {
    if (requests[i] == GradRequest::kNull) continue;
    Array expected = written[i];
    if (requests[i] == GradRequest::kAdd) {
      std::vector<double> sums = expected.reals();
      std::ranges::transform(sums, before[i].reals(), sums.begin(), std::plus());
      expected.set_reals(sums);
    }
    if (const auto index =
            first_excess(outcome.arrays[i], expected, {.absolute = here.rounding_limit(i)})) {
      return blame(fmt::format("{}{}, but should be {}: it held {}, and kWrite gives {}",
                               subject.name_of_gradient(i), outcome.arrays[i].describe(*index),
                               expected.element(*index), before[i].element(*index),
                               written[i].element(*index)));
    }
  }
  return true;
}

}  // namespace

void check_gradients(const Trial& trial) {
  const Subject& subject = trial.subject;
  if (!subject.has_gradients() || subject.results() == nullptr) return;
  const Linearization here(subject, 0);
  if (!here.is_valid()) {
    return report(subject.finding(
        kWrongGradient, subject.record.gradient,
        "the gradient refused arguments that the kernel took: " + *here.claimed().error));
  }
  if (is_moderate(subject) && !matches_differences(trial, here)) return;

  std::vector<GradRequest> requests = subject.requests(GradRequest::kAdd);
  if (!honours(subject, here, requests) || std::ranges::count(requests, GradRequest::kAdd) < 2)
    return;
  // Rotate the three requests, so that each input gets each one while its neighbours get others.
  for (size_t turn = 0; turn < 3; ++turn) {
    size_t next = turn;
    for (size_t i = 0; i < requests.size(); ++i) {
      if (subject.has_gradient(i)) requests[i] = static_cast<GradRequest>(next++ % 3);
    }
    if (!honours(subject, here, requests)) return;
  }
}

}  // namespace tensan::internal
