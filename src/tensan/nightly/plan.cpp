#include "tensan/nightly/plan.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <utility>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan::nightly {
namespace {

constexpr auto kKindNames =
    std::to_array<std::string_view>({"build", "check", "tests", "fuzz", "coverage", "mutation"});

std::vector<std::string_view> names_in(const Plan& plan) {
  std::vector<std::string_view> names;
  for (const Step& step : plan) names.emplace_back(step.name);
  return names;
}

Selection matching(const Plan& plan, std::span<const std::string> patterns) {
  Selection matched(plan.size());
  for (const std::string& pattern : patterns) {
    bool is_used = false;
    for (size_t i = 0; i < plan.size(); ++i) {
      if (fnmatch(pattern.c_str(), plan[i].name.c_str(), 0) == 0) matched[i] = is_used = true;
    }
    if (!is_used) throw Error(internal::unknown_name("stage", pattern, names_in(plan)));
  }
  return matched;
}

void add_with_needs(const Plan& plan, size_t index, Selection& selection) {
  if (selection[index]) return;
  selection[index] = true;
  for (const size_t need : plan[index].needs) add_with_needs(plan, need, selection);
}

}  // namespace

std::string_view to_string(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }

Kind parse_kind(std::string_view text) {
  const auto found = std::ranges::find(kKindNames, text);
  if (found == kKindNames.end())
    throw Error(internal::unknown_name("kind of stage", text, kKindNames));
  return static_cast<Kind>(found - kKindNames.begin());
}

void add_step(Plan& plan, Step step, std::span<const std::string> needs) {
  if (std::ranges::count(plan, step.name, &Step::name) > 0)
    internal::fail("two stages are named {}", internal::quote(step.name));
  for (const std::string& name : needs) {
    const auto need = std::ranges::find(plan, name, &Step::name);
    if (need == plan.end())
      throw Error(internal::unknown_name("earlier stage", name, names_in(plan)));
    step.needs.push_back(static_cast<size_t>(need - plan.begin()));
  }
  plan.push_back(std::move(step));
}

void add_setup(Plan& plan, std::span<const std::string> patterns, const std::string& command) {
  const Selection matched = matching(plan, patterns);
  for (size_t i = 0; i < plan.size(); ++i) {
    if (matched[i]) plan[i].setup.push_back(command);
  }
}

Selection select_steps(const Plan& plan, std::span<const std::string> only,
                       std::span<const std::string> skip) {
  const Selection wanted = only.empty() ? Selection(plan.size(), true) : matching(plan, only);
  Selection unwanted = matching(plan, skip);
  Selection selected(plan.size());
  for (size_t i = 0; i < plan.size(); ++i) {
    for (const size_t need : plan[i].needs) unwanted[i] = unwanted[i] || unwanted[need];
    if (wanted[i] && !unwanted[i]) add_with_needs(plan, i, selected);
  }
  if (std::ranges::count(selected, true) == 0) internal::fail("no stage is left to run");
  return selected;
}

// Assigns the longest steps first, each to the shard that would then finish soonest, counting the
// builds that it needs.
std::vector<Selection> split_into_shards(const Plan& plan, const Selection& selected, size_t shards,
                                         double fuzz_seconds) {
  const auto seconds_with = [&](size_t index, Selection selection) {
    add_with_needs(plan, index, selection);
    double seconds = 0;
    for (size_t i = 0; i < plan.size(); ++i) {
      if (selection[i])
        seconds += plan[i].usual_seconds + (plan[i].kind == Kind::kFuzz ? fuzz_seconds : 0);
    }
    return seconds;
  };
  const Selection none(plan.size());
  Selection is_needed = none;
  std::vector<size_t> order;
  for (size_t end = plan.size(); end > 0; --end) {
    const size_t i = end - 1;
    if (!selected[i] || is_needed[i]) continue;
    add_with_needs(plan, i, is_needed);
    order.push_back(i);
  }
  std::ranges::sort(order, {},
                    [&](size_t index) { return std::pair(-seconds_with(index, none), index); });

  std::vector<Selection> result(shards, none);
  for (const size_t index : order) {
    const auto finish = [&](const Selection& shard) { return seconds_with(index, shard); };
    add_with_needs(plan, index, *std::ranges::min_element(result, {}, finish));
  }
  return result;
}

}  // namespace tensan::nightly
