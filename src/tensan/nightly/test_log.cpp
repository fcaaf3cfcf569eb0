// Reads CTest's progress, which unlike its XML is there when a stage is cut short. The output of a
// test follows its line only if it has failed.

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <optional>

#include "tensan/base/text/text.h"
#include "tensan/nightly/stage_log.h"
#include "tensan/report/finding.h"
#include "tensan/report/read/log_reader.h"
#include "tensan/report/signature.h"

namespace tensan::nightly {
namespace {

using namespace reporting;

struct TestLine {
  int64_t number;
  int64_t total;
  std::string_view name;
  std::string_view result;  // "Passed", "Failed", "Timeout" and so on.
  double seconds;
};

// " 12/932 Test  #5: diag.Crash.Null ........***Failed    0.02 sec"
std::optional<TestLine> parse_test_line(std::string_view line) {
  take_while(line, is_blank);
  const auto number = internal::parse_integer(take_while(line, is_digit));
  const auto total =
      skip(line, "/") ? internal::parse_integer(take_while(line, is_digit)) : std::nullopt;
  if (!number || !total || !skip(line, " Test ")) return std::nullopt;
  line = after(line, ": ");
  const std::string_view name = before(line, " .");
  line.remove_prefix(name.size());
  take_while(line, [](char letter) { return !is_letter(letter); });
  std::string_view result = before(line, " sec");
  const std::string_view time =
      take_last_while(result, [](char letter) { return is_digit(letter) || letter == '.'; });
  return TestLine{*number, *total, name, internal::trim(result),
                  internal::parse_real(time).value_or(0)};
}

std::string pattern_for(std::string_view test) {
  std::string pattern = "^";
  for (const char letter : test) {
    if (has(R"(\.^$*+?()|[])", {&letter, 1})) pattern += '\\';
    pattern += letter;
  }
  return pattern + "$";
}

struct SpecimenTest {
  std::string_view specimen;
  bool is_twin;
};

// "specimen.NAME.faulty" and "run.specimen.NAME" have a fault to catch. Other tests must be silent.
std::optional<SpecimenTest> as_specimen_test(std::string_view name) {
  if (skip(name, "run.specimen.")) return SpecimenTest{name, false};
  if (!skip(name, "specimen.")) return std::nullopt;
  return SpecimenTest{before(name, "."), !is_any(after(name, "."), {"faulty", "search"})};
}

class TestLog final : public StageLog {
 public:
  TestLog(const Step& step, Stage& stage) : step_(step), stage_(stage) {}

  void add_line(std::string_view line, double /*seconds*/) override {
    ++line_number_;
    if (total_ == 0 && line.starts_with("No tests were found")) {
      FailureLines lines;
      lines.add_line(
          "CTest found no tests; if an option turns them on, add it to cmake_options in "
          "tensan.toml");
      findings_.push_back({lines.to_finding("failed-stage", "no tests")});
    }
    // A failed test's output may have another CTest's lines.
    const std::optional<TestLine> test = parse_test_line(line);
    if (test && test->number == finished_ + 1 && (total_ == 0 || test->total == total_)) {
      close_failure();
      return add_test(*test);
    }
    if (finished_ == total_ && has(line, "% tests passed, ")) close_failure();
    if (!failure_ || internal::trim(line).starts_with("Start ")) return;
    failure_->lines.add_line(line);
    failure_->reader.feed(line);
    failure_->reader.feed("\n");
  }

  GroupList finish() override {
    close_failure();
    read_passed_tests();
    Tally sum;
    for (const auto& [name, tally] : stage_.suites)
      sum = {sum.passed + tally.passed, sum.failed + tally.failed, sum.skipped + tally.skipped};
    if (total_ > 0) stage_.note = fmt::format("{} of {} tests passed", sum.passed, total_);
    if (sum.skipped > 0) stage_.note += fmt::format(", {} skipped", sum.skipped);
    if (sum.skipped > 0 && sum.skipped == total_) {
      FailureLines lines;
      lines.add_line("every test was skipped");
      findings_.push_back({lines.to_finding("failed-stage", step_.name)});
    }
    return std::move(findings_);
  }

 private:
  struct Failure {
    Failure(const TestLine& line, Origin where)
        : test(line.name), origin(std::move(where)), reader(origin.log, reports) {
      lines.add_line(line.result);
    }

    std::string test;
    Origin origin;
    FailureLines lines;
    Groups reports;
    LogReader reader;
  };

  void add_test(const TestLine& test) {
    finished_ = test.number;
    total_ = test.total;
    const bool passed = test.result == "Passed";
    // A specimen that does not run counts as not caught.
    const std::optional<SpecimenTest> specimen = as_specimen_test(test.name);
    const bool was_skipped = !specimen && is_any(test.result, {"Skipped", "Not Run (Disabled)"});
    Tally& tally = stage_.suites[std::string(before(test.name, "."))];
    ++(passed ? tally.passed : (was_skipped ? tally.skipped : tally.failed));
    if (was_skipped) return;
    if (passed && !step_.tests.folder.empty()) passed_.emplace(test.name, line_number_);
    if (!passed) failure_.emplace(test, Origin{stage_.log, line_number_});

    if (!specimen || (passed && specimen->is_twin)) return;
    const std::string name(specimen->specimen);
    if (passed) {
      stage_.specimens.emplace(name, kCaught);
      if (test.name.ends_with(".search")) stage_.search_seconds[name] = test.seconds;
    } else {
      stage_.specimens[name] = specimen->is_twin ? kFalseAlarm : kMissed;
    }
  }

  void close_failure() {
    if (!failure_) return;
    failure_->reader.finish();
    GroupList groups = failure_->reports.take();
    std::erase_if(groups, is_bare_message);
    const std::optional<SpecimenTest> specimen = as_specimen_test(failure_->test);
    if (specimen && !specimen->is_twin) {
      // The specimen's report may be of a deliberate fault, so keep only its location.
      Finding missed = failure_->lines.to_finding(kUndetectedSpecimen, failure_->test);
      if (const Frame* place = groups.empty() ? nullptr : culprit_of(groups[0].example))
        missed.place = *place;
      groups = {Group{std::move(missed)}};
    } else if (std::ranges::none_of(groups, &Group::is_present_error)) {
      groups.push_back({failure_->lines.to_finding("failed-test", failure_->test)});
    }
    add_findings(groups, failure_->test, failure_->origin);
    failure_.reset();
  }

  void add_findings(GroupList& groups, const std::string& test, const Origin& origin) {
    const std::string word =
        internal::shell_word(step_.tests.takes_pattern ? pattern_for(test) : test);
    for (Group& group : groups) {
      group.seen_in = {origin};
      group.tests = {test};
      std::vector<std::string>& replay = group.example.replay;
      if (!step_.tests.command.empty())
        replay.insert(replay.begin(), step_.tests.command + " " + word);
      findings_.push_back(std::move(group));
    }
  }

  // A test can pass in spite of a report: it may be judged by its output alone, be expected to
  // fail, or ignore the status of its child.
  void read_passed_tests() {
    std::ifstream log(step_.tests.folder + "/Testing/Temporary/LastTest.log");
    for (std::string line; std::getline(log, line);) {
      const auto test = passed_.find(std::string(after(line, " Testing: ")));
      if (test == passed_.end()) continue;
      Groups reports;
      LogReader reader(stage_.log, reports);
      while (std::getline(log, line) && line != "<end of output>") reader.feed(line + "\n");
      reader.finish();
      GroupList groups = reports.take();
      std::erase_if(groups, [](const Group& group) {
        const std::string& tool = group.example.tool;
        return is_bare_message(group) || !(tool == kTensan || tool.ends_with("Sanitizer"));
      });
      add_findings(groups, test->first, {stage_.log, test->second});
    }
  }

  const Step& step_;
  Stage& stage_;
  int64_t line_number_ = 0;
  int64_t finished_ = 0;
  int64_t total_ = 0;
  std::map<std::string, int64_t> passed_;  // With their lines in the log.
  std::optional<Failure> failure_;
  GroupList findings_;
};

}  // namespace

std::unique_ptr<StageLog> make_test_log(const Step& step, Stage& stage) {
  return std::make_unique<TestLog>(step, stage);
}

}  // namespace tensan::nightly
