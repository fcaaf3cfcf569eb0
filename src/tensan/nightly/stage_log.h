// Readers for the logs of each kind of stage.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "tensan/nightly/summary.h"

namespace tensan::nightly {

// Fills in a stage's figures and its note.
class StageLog {
 public:
  virtual ~StageLog() = default;

  // `seconds` counts from the start of the stage.
  virtual void add_line(std::string_view line, double seconds) = 0;

  // Returns the findings that only this reader can see. Any of them fails the stage.
  virtual reporting::GroupList finish() = 0;
};

inline constexpr std::string_view kUndetectedSpecimen = "undetected-specimen";

std::unique_ptr<StageLog> make_test_log(const Step& step, Stage& stage);
std::unique_ptr<StageLog> make_fuzz_log(Stage& stage);
std::unique_ptr<StageLog> make_coverage_log(const Step& step, Stage& stage);
std::unique_ptr<StageLog> make_mutation_log(Stage& stage);

Coverage total_coverage(const Stage& stage);

// Whether a finding is one line of a log, such as a sanitizer's failure to start. For a test or a
// stage that failed, the nightly's own finding says more: it has the name, and the lines around.
inline bool is_bare_message(const reporting::Group& group) {
  return !group.example.subject.empty() && group.example.stacks.empty();
}

// The lines that best explain a failure which has no report: those from the first that looks like
// an error, or else the last.
class FailureLines {
 public:
  void add_line(std::string_view line);

  // The nightly's own finding, with the place that an assertion or a compiler names.
  reporting::Finding to_finding(std::string_view kind, std::string_view subject) const;

 private:
  std::deque<std::string> lines_;
  reporting::Frame place_;
  bool has_error_ = false;
};

}  // namespace tensan::nightly
