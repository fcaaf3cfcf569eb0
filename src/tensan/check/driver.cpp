#include "tensan/check/driver.h"

#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <map>

#include "tensan/base/sys.h"
#include "tensan/base/text/scan.h"
#include "tensan/check/allowances.h"
#include "tensan/check/child.h"
#include "tensan/check/shrink.h"
#include "tensan/diag/crash/last_words.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/fuzzing.h"
#include "tensan/diag/output/output.h"
#include "tensan/ops/dispatch.h"
#include "tensan/ops/registry.h"
#include "tensan/ops/sampler.h"

namespace tensan {
namespace internal {
namespace {

using Reports = AuditChild::Reports;

constexpr double kShrinkingSeconds = 20;
constexpr double kTimeoutWhileShrinkingSeconds = 2;

void audit_all_cases(const OpRecord& record, const CheckOptions& options, Progress& progress) {
  const CaseList cases(record, options);
  const CheckSet chosen = chosen_checks(options);
  const auto due = [&](int64_t i) {
    // A check that was asked for by name runs on every case.
    if (cases.is_thorough(i) || !options.only.empty()) return chosen;
    return chosen & checks_due(cases.is_large(i) ? 0 : cases.round_of(i));
  };
  const CheckSet applicable = applicable_checks(record);
  if ((asked_checks(options) & applicable).any()) {
    for (int64_t i = 0; i < cases.size(); ++i)
      audit_case(record, cases[i], due(i), options.timeout_s, &progress);
    // If a check tested nothing on the cases it was due on, run it on the other cases until
    // one tests something.
    for (int64_t i = 0; i < cases.size(); ++i) {
      const CheckSet idle = chosen & applicable & unexercised_checks(progress.reaches) & ~due(i);
      if (idle.any())
        audit_case(record, cases[i], CheckSet(idle).set(kBounds, chosen[kBounds]),
                   options.timeout_s, &progress);
    }
  }
  progress.finished = true;  // What follows is not the fault of any one case.
  expect_some_to_apply(record, asked_checks(options));
  expect_exercised(record, chosen, progress.reaches);
}

Verdict run_case(Reports reports, const OpRecord& record, const Case& source, CheckSet checks,
                 double timeout_s) {
  return AuditChild(
             reports,
             [&](Progress& progress) { audit_case(record, source, checks, timeout_s, &progress); })
      .finish();
}

Case shrink_failure(const OpRecord& record, const Progress& failure, const CheckOptions& options) {
  CheckSet checks;
  checks[kBounds] = chosen_checks(options)[kBounds];
  if (failure.check >= 0) checks.set(static_cast<size_t>(failure.check));
  const double timeout_s = std::min(options.timeout_s, kTimeoutWhileShrinkingSeconds);
  return shrink(
      failure.current(), kShrinkingSeconds, [&](const Case& candidate) -> std::optional<Case> {
        const Verdict verdict = run_case(Reports::kCutShort, record, candidate, checks, timeout_s);
        if (verdict.passed || verdict.is_obstructed() || verdict.progress.check != failure.check)
          return std::nullopt;
        return verdict.progress.current();
      });
}

// Built-in operators must pass as they are. A hang would take too long to try again.
std::string advice_for(const OpRecord& record, const Case& source, const Verdict& failure,
                       const CheckOptions& options) {
  const auto is_record = [&](const OpRecord& each) { return &each == &record; };
  if (std::ranges::any_of(all_ops(), is_record) || has(failure.json, R"("kind":"hang")")) return {};
  CheckSet checks;
  checks[kBounds] = chosen_checks(options)[kBounds];
  if (failure.progress.check >= 0) checks.set(static_cast<size_t>(failure.progress.check));
  const auto passes = [&](const OpRecord& each) {
    return run_case(Reports::kCutShort, each, source, checks, options.timeout_s).passed;
  };
  for (const Allowance& allowance : allowances_for(record)) {
    // A fault that comes and goes, such as a race, must not seem to be cured.
    if (passes(allowance.record) && !passes(record) && passes(allowance.record))
      return allowance.advice;
  }
  return {};
}

void publish(const OpRecord& record, const Verdict& verdict, const std::string& replay,
             std::string_view advice = {}) {
  const Log log;
  LogWriter out(&log);
  out.write(verdict.text);
  if (!verdict.json.empty()) append_json(verdict.json);
  if (verdict.passed) return;
  if (verdict.text.empty()) {
    const bool was_killed = WIFSIGNALED(verdict.status);
    out.print("tensan: the audit of {} ended with {} {}\n", record.name,
              was_killed ? "signal" : "status",
              was_killed ? WTERMSIG(verdict.status) : WEXITSTATUS(verdict.status));
  }
  if (const Progress& at = verdict.progress; at.check >= 0 && !at.finished) {
    out.print("tensan: check '{}' failed for {}\n", kChecks[static_cast<size_t>(at.check)].name,
              at.call.data());
  }
  if (!advice.empty()) out.print("tensan: {}\n", advice);
  out.print("tensan: to replay this run: {}\n", replay);
}

// Shrinks a failure and reports it. If the shrunk case passes, because the failure depends on
// timing or on earlier cases, the original report is used.
bool conclude(const OpRecord& record, const Verdict& first, const CheckOptions& options,
              const Case* only_case = nullptr) {
  if (first.is_obstructed())
    fail("cannot audit {}: {}", record.name, first.progress.obstacle.data());
  if (!first.passed && !first.progress.finished) {
    const Case smallest = shrink_failure(record, first.progress, options);
    const Verdict again =
        run_case(Reports::kKeep, record, smallest, chosen_checks(options), options.timeout_s);
    if (!again.passed && !again.is_obstructed()) {
      publish(record, again, replay_command(record, &smallest, options),
              advice_for(record, smallest, again, options));
      return false;
    }
  }
  publish(record, first, replay_command(record, only_case, options));
  return first.passed;
}

}  // namespace

void validate(const CheckOptions& options) {
  chosen_checks(options);
  if (options.cases < 1) fail("expected at least 1 case, got {}", options.cases);
  if (options.size < 0 || options.size > Case::kLargestSize)
    fail("expected a size from 0 to {}, got {}", Case::kLargestSize, options.size);
  constexpr double kLongestTimeout = 1e6;
  if (!(options.timeout_s >= 0 && options.timeout_s <= kLongestTimeout)) {
    fail("expected a timeout from 0 to {} seconds, got {}", kLongestTimeout, options.timeout_s);
  }
  report_settings();
}

void check_operators(std::span<const OpRecord* const> records, const CheckOptions& options,
                     int jobs, const AuditDone& done) {
  validate(options);
  for (const OpRecord* record : records) validate(*record);
  std::map<size_t, AuditChild> running;
  std::map<size_t, Verdict> finished;
  for (size_t started = 0, concluded = 0; concluded < records.size();) {
    for (; started < records.size() && std::cmp_less(running.size(), jobs); ++started) {
      running.try_emplace(started, Reports::kKeep, [&](Progress& progress) {
        audit_all_cases(*records[started], options, progress);
      });
    }
    std::vector<pollfd> watched;
    for (const auto& [index, child] : running)
      watched.push_back({.fd = child.descriptor(), .events = POLLIN, .revents = 0});
    internal::sys::poll(watched.data(), watched.size(), -1);
    auto child = running.begin();
    for (const pollfd& each : watched) {
      if (each.revents != 0) finished.emplace(child->first, child->second.finish());
      child = each.revents != 0 ? running.erase(child) : std::next(child);
    }
    for (; finished.contains(concluded); finished.erase(concluded++)) {
      const OpRecord& record = *records[concluded];
      const Verdict& verdict = finished.at(concluded);
      done(record, conclude(record, verdict, options), verdict.progress.reaches);
    }
  }
}

bool check_and_shrink(const OpRecord& record, const Case& source, const CheckOptions& options) {
  return conclude(
      record, run_case(Reports::kKeep, record, source, chosen_checks(options), options.timeout_s),
      options, &source);
}

void fuzz_operators(std::span<const OpRecord* const> records, std::span<const uint8_t> input,
                    const CheckOptions& options) {
  Sampler header(input);
  const OpRecord& record =
      *records[static_cast<size_t>(header.between(0, std::ssize(records) - 1))];
  Case source = {header.dtype(record.dtypes)};
  const std::span<const uint8_t> rest = input.subspan(header.choices_made().size());
  source.choices.assign(rest.begin(),
                        rest.begin() + std::min<ptrdiff_t>(std::ssize(rest), Case::kMostChoices));

  // A hash of the input decides when to run large cases and slow checks, so that the fuzzer cannot
  // learn to favour them.
  constexpr int kOddsOfLarge = 2048;
  if (header.rarely(kOddsOfLarge)) source.size = options.size;
  CheckSet checks;
  for (size_t i = 0; i < kChecks.size(); ++i)
    checks[i] = kChecks[i].period == 1 || header.rarely(4 * kChecks[i].period);
  // In a search, most inputs get only the two checks that find the most. These odds share no factor
  // with those above, which makes the choices independent.
  if (!is_replaying() && !header.rarely(5)) checks = CheckSet().set(kBounds).set(kValues);
  offer_replay(replay_command(record, &source, options) + " --shrink");
  if (is_replaying()) {
    if (const std::optional<OpCall> call = make_call(record, source, /*timeout_s=*/0))
      show_input(to_string(*call));
  }
  audit_case(record, source, checks, /*timeout_s=*/0);  // The fuzzer has a timeout of its own.
  withdraw_replay();
}

}  // namespace internal

bool check_operator(const OpRecord& record, const CheckOptions& options) {
  bool result = false;
  internal::check_operators(std::array{&record}, options, /*jobs=*/1,
                            [&](const OpRecord& /*record*/, bool passed,
                                const internal::Reaches& /*reaches*/) { result = passed; });
  return result;
}

}  // namespace tensan
