#include "tensan/check/audit.h"

#include <algorithm>

#include "tensan/base/text/text.h"
#include "tensan/check/team.h"
#include "tensan/diag/fail.h"
#include "tensan/engine/engine.h"
#include "tensan/ops/registry.h"
#include "tensan/ops/sampler.h"

namespace tensan::internal {
namespace {

constexpr std::string_view kHomeSettings = "engine=naive:workers=1";

constinit thread_local Progress* current_progress = nullptr;

void announce_call(const OpCall& call, int threads) {
  if (current_progress == nullptr) return;
  auto& text = current_progress->call;
  const std::string team = threads > 0 ? fmt::format(" on {} threads", threads) : "";
  text[(to_string(call) + team).copy(text.data(), text.size() - 1)] = '\0';
}

void note_choices(Progress* progress, std::span<const uint8_t> choices) {
  if (progress == nullptr) return;
  progress->choice_count = std::min(choices.size(), progress->choices.size());
  std::copy_n(choices.begin(), progress->choice_count, progress->choices.begin());
}

CheckSet checks_named(const std::vector<std::string>& names) {
  std::vector<std::string_view> known;
  for (const Check& check : kChecks) known.push_back(check.name);
  CheckSet checks;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(known, name);
    if (found == known.end()) throw Error(unknown_name("check", name, known));
    checks.set(static_cast<size_t>(found - known.begin()));
  }
  return checks;
}

}  // namespace

CheckSet asked_checks(const CheckOptions& options) {
  const CheckSet checks = (options.only.empty() ? CheckSet().set() : checks_named(options.only)) &
                          ~checks_named(options.skip);
  if (checks.none()) fail("every check is left out");
  return checks;
}

CheckSet chosen_checks(const CheckOptions& options) {
  return asked_checks(options).set(kBounds, !checks_named(options.skip)[kBounds]);
}

// Round 0 has only the simplest cases, so the rarer checks start at round 1.
CheckSet checks_due(int64_t round) {
  CheckSet checks;
  for (size_t i = 0; i < kChecks.size(); ++i)
    checks[i] = round % kChecks[i].period == 1 % kChecks[i].period;
  return checks;
}

Case Progress::current() const {
  Case result = {
      dtype, size, {choices.begin(), choices.begin() + static_cast<ptrdiff_t>(choice_count)}};
  while (!result.choices.empty() && result.choices.back() == 0) result.choices.pop_back();
  return result;
}

std::optional<OpCall> make_call(const OpRecord& record, const Case& source, double timeout_s,
                                Progress* progress) {
  if (progress != nullptr)
    *progress = {.dtype = source.dtype, .size = source.size, .reaches = progress->reaches};
  note_choices(progress, source.choices);
  const EngineScope scope(audit_engine(kHomeSettings, timeout_s));
  Sampler sampler(source.choices, source.size);
  try {
    Sample sample = record.sample(sampler, source.dtype);
    note_choices(progress, sampler.choices_made());
    return OpCall(record, std::move(sample.inputs), sample.params);
  } catch (...) {
    report({.kind = kWrongResult,
            .message = fmt::format("the generator of {} made no valid arguments: {}", record.name,
                                   current_message()),
            .stacks = {stack_at("", trace_to(reinterpret_cast<void*>(record.sample)))}});
    return std::nullopt;
  }
}

void audit_case(const OpRecord& record, const Case& source, CheckSet checks, double timeout_s,
                Progress* progress) {
  // Only a user's kernel may start OpenMP regions; the built-in ones use the engine's threads.
  const auto is_record = [&](const OpRecord& each) { return &each == &record; };
  if (std::ranges::none_of(all_ops(), is_record)) prepare_for_wider_team();
  const std::optional<OpCall> call = make_call(record, source, timeout_s, progress);
  if (!call) return;
  const EngineScope scope(audit_engine(kHomeSettings, timeout_s));
  Subject subject(*call);
  subject.guards_bounds = checks[kBounds];
  // With several threads, such a kernel's bits may differ from run to run, and most checks compare
  // runs. The checks of threads and schedulers give it more.
  if (record.rounding_varies_with_threads) subject.team = &current_engine();
  current_progress = progress;
  for (size_t i = 0; i < kChecks.size(); ++i) {
    if (!checks[i]) continue;
    if (progress != nullptr) progress->check = static_cast<int>(i);
    announce_call(*call, 0);
    const Trial trial = {subject, source, timeout_s, announce_call};
    kChecks[i].run(trial);
    if (progress != nullptr && trial.is_exercised) progress->reaches[i].add(subject);
  }
}

std::string replay_command(const OpRecord& record, const Case* source,
                           const CheckOptions& options) {
  const CheckOptions defaults;
  std::string command = options.program + " " + record.name;
  if (source != nullptr) command += " --case " + to_string(*source);
  if (source == nullptr)
    command +=
        fmt::format(" --cases {} --size {} --seed {}", options.cases, options.size, options.seed);
  for (const std::string& name : options.only) command += " --only " + name;
  for (const std::string& name : options.skip) command += " --skip " + name;
  if (options.timeout_s != defaults.timeout_s)
    command += fmt::format(" --timeout {}", options.timeout_s);
  return command;
}

}  // namespace tensan::internal
