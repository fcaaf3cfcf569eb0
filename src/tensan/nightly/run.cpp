// Runs the stages in order, and rewrites the report after each.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <limits>
#include <utility>

#include "tensan/base/system/clock.h"
#include "tensan/nightly/commands.h"
#include "tensan/nightly/corpus.h"
#include "tensan/nightly/prepare.h"
#include "tensan/nightly/process.h"
#include "tensan/nightly/publish.h"
#include "tensan/nightly/stage.h"

namespace tensan::nightly {
namespace {

constexpr double kUsualFuzzSeconds = 600;

std::string time_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts = {};
  std::array<char, 32> text = {};
  std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts));
  return text.data();
}

std::vector<Stage> stages_of(const Settings& settings) {
  const Selection selected = select_steps(settings.plan, settings.only, settings.skip);
  const Selection mine =
      split_into_shards(settings.plan, selected, settings.shards,
                        settings.fuzz_seconds.value_or(kUsualFuzzSeconds))[settings.shard - 1];
  std::vector<Stage> stages;
  for (size_t i = 0; i < settings.plan.size(); ++i) {
    const Outcome elsewhere = selected[i] ? Outcome::kOnOtherShard : Outcome::kNotSelected;
    stages.push_back(
        {settings.plan[i].name, settings.plan[i].kind, mine[i] ? Outcome::kNotReached : elsewhere});
  }
  return stages;
}

// The setup commands of the stages that will run on this machine, without duplicates.
std::vector<std::string> setup_commands(const Plan& plan, const std::vector<Stage>& stages) {
  std::vector<std::string> commands;
  for (size_t i = 0; i < plan.size(); ++i) {
    if (stages[i].outcome != Outcome::kNotReached) continue;
    for (const std::string& command : plan[i].setup) {
      if (std::ranges::count(commands, command) == 0) commands.push_back(command);
    }
  }
  return commands;
}

class Run {
 public:
  Run(const Settings& settings, std::vector<Stage> stages,
      std::optional<reporting::GroupList> baseline)
      : settings_(settings), baseline_(std::move(baseline)) {
    summary_.revision = settings.revision;
    summary_.started = time_now();
    if (settings.shards > 1) summary_.shard = fmt::format("{}/{}", settings.shard, settings.shards);
    summary_.stages = std::move(stages);
  }

  int carry_out() {
    take_over_signals();
    const Inventory corpus = take_inventory(settings_.corpus);
    const auto record = [&] {
      summary_.seconds = clock_.seconds();
      set_findings(summary_, sightings_, baseline_);
      publish(summary_, settings_.out);
    };
    record();
    for (size_t i = 0; i < summary_.stages.size(); ++i) {
      if (summary_.stages[i].outcome != Outcome::kNotReached || !may_start(i)) continue;
      take_step(i);
      if (summary_.stages[i].kind == Kind::kFuzz && settings_.shards > 1)
        export_changes(settings_.corpus, corpus, settings_.out);
      record();
    }
    if (settings_.shards > 1) export_changes(settings_.corpus, corpus, settings_.out);
    record();
    const int status = conclude(summary_, settings_.out,
                                settings_.command == Command::kFuzz ? "fuzzing" : "nightly");
    return interruption() != 0 ? 128 + interruption() : status;
  }

 private:
  double seconds_left() const {
    return settings_.budget_seconds.value_or(std::numeric_limits<double>::infinity()) -
           clock_.seconds();
  }

  // If the stage may not start, records the reason in it.
  bool may_start(size_t index) {
    Stage& stage = summary_.stages[index];
    if (interruption() != 0) {
      stage.outcome = Outcome::kInterrupted;
    } else if (seconds_left() <= 0) {
      stage.outcome = Outcome::kOutOfTime;
    }
    for (const size_t need : settings_.plan[index].needs) {
      if (stage.outcome != Outcome::kNotReached ||
          summary_.stages[need].outcome == Outcome::kPassed)
        continue;
      stage.outcome = Outcome::kBlocked;
      stage.note = "it needs " + summary_.stages[need].name;
    }
    return stage.outcome == Outcome::kNotReached;
  }

  // The fuzzers share the part of the time budget that the other stages are not expected to use.
  int64_t fuzz_seconds() const {
    if (!settings_.budget_seconds)
      return static_cast<int64_t>(settings_.fuzz_seconds.value_or(kUsualFuzzSeconds));
    double spare = seconds_left();
    double fuzzers = 0;
    for (size_t i = 0; i < summary_.stages.size(); ++i) {
      if (summary_.stages[i].outcome != Outcome::kNotReached) continue;
      spare -= settings_.plan[i].usual_seconds;
      fuzzers += settings_.plan[i].kind == Kind::kFuzz ? 1 : 0;
    }
    constexpr double kShareForFuzzing = 0.9;  // A longer run takes longer to prune.
    const double share = std::max(1.0, kShareForFuzzing * spare / std::max(1.0, fuzzers));
    return static_cast<int64_t>(std::min(share, settings_.fuzz_seconds.value_or(share)));
  }

  void take_step(size_t index) {
    const Step& step = settings_.plan[index];
    Stage& stage = summary_.stages[index];
    std::printf("==> %s\n", step.name.c_str());
    std::fflush(stdout);
    for (reporting::Group& group :
         run_stage(step, {fuzz_seconds(), seconds_left()}, settings_, stage)) {
      // Someone who has asked only for fuzzing is waiting to see the crash.
      if (settings_.command == Command::kFuzz)
        fmt::print("{}\n{}", reporting::printable(reporting::title_of(group.example)),
                   reporting::printable(reporting::describe(group.example)));
      sightings_.push_back(std::move(group));
    }
    if (stage.has_failed())
      std::printf("    FAILED; see %s\n", (settings_.out / stage.log).c_str());
  }

  const Settings& settings_;
  const std::optional<reporting::GroupList> baseline_;
  const internal::Stopwatch clock_;
  Summary summary_;
  reporting::GroupList sightings_;
};

}  // namespace

int list_stages(const Settings& settings) {
  for (const Stage& stage : stages_of(settings)) {
    if (stage.outcome == Outcome::kNotReached) fmt::print("{}\n", stage.name);
  }
  return 0;
}

int run_stages(const Settings& settings) {
  std::vector<Stage> stages = stages_of(settings);  // Bad usage must leave the last report alone.
  std::optional<reporting::GroupList> baseline = retire_report(settings);
  if (!run_setup(setup_commands(settings.plan, stages), settings.out)) return 1;
  return Run(settings, std::move(stages), std::move(baseline)).carry_out();
}

}  // namespace tensan::nightly
