#include "tensan/nightly/plan.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <utility>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/report/finding.h"

namespace tensan::nightly {
namespace {

constexpr auto kKindNames =
    std::to_array<std::string_view>({"build", "check", "tests", "fuzz", "coverage", "mutation"});

std::vector<std::string_view> names_in(const Plan& plan) {
  std::vector<std::string_view> names;
  for (const Step& step : plan) names.emplace_back(step.name);
  return names;
}

Step parse_step(std::string_view line, const Plan& earlier) {
  const auto next = [&] { return internal::take_field(line, '\t'); };
  Step step = {};
  step.name = next();
  const auto is_plain = [](char letter) {
    return reporting::is_word_part(letter) || letter == '-';
  };
  if (!std::ranges::all_of(step.name, is_plain) ||
      std::ranges::count(earlier, step.name, &Step::name) > 0)
    internal::fail("expected a new name of letters, digits, _ and -, got {}",
                   internal::quote(step.name));
  step.kind = parse_kind(next());
  for (std::string_view needs = next(); !needs.empty();) {
    const std::string_view name = internal::take_field(needs, ',');
    const auto need = std::ranges::find(earlier, name, &Step::name);
    if (need == earlier.end())
      throw Error(internal::unknown_name("earlier stage", name, names_in(earlier)));
    step.needs.push_back(static_cast<size_t>(need - earlier.begin()));
  }
  step.usual_seconds = internal::parse_real(next()).value_or(0);
  step.replay = next();
  step.command = line;
  if (!(step.usual_seconds > 0) || step.command.empty())
    internal::fail("expected a number of seconds above 0, and a command");
  return step;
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

void parse_setup(std::string_view line, Plan& plan) {
  const std::vector<std::string_view> patterns =
      internal::split(internal::take_field(line, '\t'), ',');
  if (patterns.empty() || line.empty()) internal::fail("expected stages and a command");
  const Selection matched =
      matching(plan, std::vector<std::string>(patterns.begin(), patterns.end()));
  for (size_t i = 0; i < plan.size(); ++i) {
    if (matched[i]) plan[i].setup.emplace_back(line);
  }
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

Plan parse_plan(std::string_view text) {
  Plan plan;
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = internal::take_field(text, '\n');
    try {
      if (internal::skip(line, "@setup\t")) {
        parse_setup(line, plan);
      } else if (!line.empty()) {
        plan.push_back(parse_step(line, plan));
      }
    } catch (const Error& error) {
      throw error.in_context(fmt::format("line {} of the plan", number));
    }
  }
  return plan;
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
