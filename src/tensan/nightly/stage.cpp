#include "tensan/nightly/stage.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "tensan/base/system/clock.h"
#include "tensan/diag/error.h"
#include "tensan/nightly/process.h"
#include "tensan/nightly/stage_log.h"
#include "tensan/report/read/lines.h"
#include "tensan/report/read/log_files.h"
#include "tensan/report/write/text.h"

namespace tensan::nightly {
namespace {

using reporting::Group;
using reporting::GroupList;

// A stage that takes this many times its usual time is taken to have hung.
constexpr double kPatience = 8;

std::unique_ptr<StageLog> make_log(const Step& step, Stage& stage) {
  switch (step.kind) {
    case Kind::kTests: return make_test_log(step, stage);
    case Kind::kFuzz: return make_fuzz_log(stage);
    case Kind::kCoverage: return make_coverage_log(step, stage);
    case Kind::kMutation: return make_mutation_log(stage);
    default: return nullptr;
  }
}

// Passes a stage's output on, and shows its latest line every half minute.
class Watcher {
 public:
  Watcher(const Step& step, Stage& stage)
      : log_(make_log(step, stage)),
        lines_([this](std::string_view line, bool) { add_line(line); }) {}

  void feed(std::string_view bytes) {
    constexpr double kSilenceSeconds = 30;
    lines_.feed(bytes);
    if (clock.seconds() < shown_seconds_ + kSilenceSeconds) return;
    shown_seconds_ = clock.seconds();
    std::printf("    %s\n", reporting::printable(latest_).c_str());
    std::fflush(stdout);
  }

  GroupList finish() {
    lines_.finish();
    GroupList findings;
    guarded([&] { findings = log_->finish(); });
    return findings;
  }

  const internal::Stopwatch clock;
  FailureLines failure_lines;
  bool was_unreadable = false;

 private:
  void add_line(std::string_view line) {
    constexpr size_t kShownBytes = 76;
    if (!line.empty()) latest_ = line.substr(0, kShownBytes);
    failure_lines.add_line(line);
    guarded([&] { log_->add_line(line, clock.seconds()); });
  }

  // A log that exceeds the reader's limits fails its stage, but does not end the run.
  template <class Read>
  void guarded(const Read& read) {
    try {
      if (log_) read();
    } catch (const Error& error) {
      failure_lines.add_line(error.what());
      was_unreadable = true;
      log_.reset();
    }
  }

  std::unique_ptr<StageLog> log_;
  reporting::LineSplitter lines_;
  std::string latest_;
  double shown_seconds_ = 0;
};

GroupList reports_in(const std::filesystem::path& path, FailureLines& failure_lines) {
  reporting::Groups groups;
  try {
    reporting::read_logs(reporting::find_logs({path}), groups);
  } catch (const Error& error) {
    failure_lines.add_line(error.what());
  }
  return groups.take();
}

Outcome outcome_of(const Ending& ending, bool is_over_budget) {
  switch (ending.cause) {
    case Ending::Cause::kInterrupted: return Outcome::kInterrupted;
    case Ending::Cause::kTimedOut: return is_over_budget ? Outcome::kOutOfTime : Outcome::kHung;
    case Ending::Cause::kFlooded: return Outcome::kFailed;
    default: return ending.status == 0 ? Outcome::kPassed : Outcome::kFailed;
  }
}

std::string explain(const Ending& ending, double limit_seconds) {
  if (ending.cause == Ending::Cause::kFlooded)
    return fmt::format("its log passed {} MiB", kLargestLogBytes >> 20);
  if (ending.cause == Ending::Cause::kTimedOut)
    return "stopped after " + format_duration(limit_seconds);
  return ending.status != 0 ? fmt::format("exit status {}", ending.status) : "";
}

}  // namespace

GroupList run_stage(const Step& step, const Allowance& allowance, const Settings& settings,
                    Stage& stage) {
  const std::filesystem::path& out = settings.out;
  const bool fuzzes = step.kind == Kind::kFuzz;
  const double patience =
      (kPatience * step.usual_seconds) + (fuzzes ? static_cast<double>(allowance.fuzz_seconds) : 0);
  const double limit = std::min(patience, allowance.budget_seconds);
  stage.log = "logs/" + step.name + ".log";
  Watcher watcher(step, stage);
  const Ending ending = run_command(
      fuzzes ? fmt::format("export FUZZ_SECONDS={}; {}", allowance.fuzz_seconds, step.command)
             : step.command,
      out / stage.log, limit, [&](std::string_view bytes) { watcher.feed(bytes); });
  stage.seconds = watcher.clock.seconds();
  stage.outcome = outcome_of(ending, limit < patience);
  const bool goes_on_after_failure = fuzzes || step.kind == Kind::kTests;
  stage.is_complete =
      ending.cause == Ending::Cause::kExited && (ending.status == 0 || goes_on_after_failure);

  GroupList findings = watcher.finish();
  if (step.kind == Kind::kCoverage && stage.outcome != Outcome::kPassed) findings.clear();
  // If a command passes, any reports in its log were expected. A fuzzer's are never expected.
  if (fuzzes || (step.kind != Kind::kTests && stage.has_failed())) {
    findings = reports_in(out / stage.log, watcher.failure_lines);
    if (stage.has_failed()) std::erase_if(findings, is_bare_message);
  }
  // A test may have hidden its output, and so the report of `tensan run`.
  const auto is_ours = [](const Group& group) { return group.example.tool == reporting::kTensan; };
  if (!step.tests.findings.empty() && std::ranges::none_of(findings, is_ours))
    std::ranges::move(reports_in(step.tests.findings, watcher.failure_lines),
                      std::back_inserter(findings));
  const bool has_error = std::ranges::any_of(findings, &Group::is_present_error);
  if (has_error || watcher.was_unreadable)
    stage.outcome = std::max(stage.outcome, Outcome::kFailed);

  if (step.kind == Kind::kTests && stage.suites.empty()) stage.is_complete = false;

  const std::string explanation = explain(ending, limit);
  if (stage.note.empty()) stage.note = explanation;
  if (stage.outcome == Outcome::kHung || (stage.has_failed() && !has_error)) {
    reporting::Finding finding = watcher.failure_lines.to_finding(
        stage.outcome == Outcome::kHung ? "hung-stage" : "failed-stage", step.name);
    finding.hint = explanation;
    findings.push_back({std::move(finding)});
  }
  for (Group& group : findings) {
    group.seen_in = {{stage.log, group.seen_in.empty() ? 0 : group.seen_in[0].line}};
    std::vector<std::string>& commands = group.example.replay;
    const bool has_own = !commands.empty() && (step.kind == Kind::kTests ||
                                               commands[0].starts_with(settings.fuzz_command));
    if (!has_own) commands.insert(commands.begin(), settings.replay + " " + step.name);
    // The engine's replay hint is an option string, not a command, so drop it.
    std::erase_if(commands,
                  [](const std::string& command) { return command.find(' ') == command.npos; });
  }
  return findings;
}

}  // namespace tensan::nightly
