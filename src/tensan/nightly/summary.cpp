#include "tensan/nightly/summary.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan::nightly {
namespace {

constexpr auto kOutcomes = std::to_array<OutcomeInfo>({
    {"not selected", "skipped", false},
    {"on another shard", "skipped", false},
    {"its shard is missing", "skipped", true},
    {"not reached", "skipped", true},
    {"blocked", "skipped", true},
    {"out of time", "skipped", true},
    {"interrupted", "skipped", true},
    {"passed", "passed", false},
    {"failed", "failed", false},
    {"hung", "failed", false},
});

}  // namespace

const OutcomeInfo& info_of(Outcome outcome) { return kOutcomes[static_cast<size_t>(outcome)]; }

Outcome parse_outcome(std::string_view name) {
  const auto found = std::ranges::find(kOutcomes, name, &OutcomeInfo::name);
  if (found == kOutcomes.end()) internal::fail("unknown outcome {}", internal::quote(name));
  return static_cast<Outcome>(found - kOutcomes.begin());
}

double Covered::percent() const {
  return total > 0 ? 100 * static_cast<double>(covered) / static_cast<double>(total) : 100;
}

std::string_view to_string(Verdict verdict) {
  constexpr std::array kNames = {"passed", "incomplete", "failed"};
  return kNames[static_cast<size_t>(verdict)];
}

Verdict Summary::verdict() const {
  // Without stages, the setup failed.
  if (stages.empty() || std::ranges::any_of(stages, &Stage::has_failed)) return Verdict::kFailed;
  const auto leaves_a_gap = [](const Stage& stage) { return info_of(stage.outcome).leaves_a_gap; };
  return std::ranges::any_of(stages, leaves_a_gap) ? Verdict::kIncomplete : Verdict::kPassed;
}

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (seconds < 10) return fmt::format("{:.1f} s", seconds);
  if (whole < 120) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

}  // namespace tensan::nightly
