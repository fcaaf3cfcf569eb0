#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tensan/report/finding.h"
#include "tensan/report/read/head.h"
#include "tensan/report/read/line.h"
#include "tensan/report/read/notices.h"

namespace tensan::reporting {

// Assembles the lines of one writer (one source of output in a log; see prefix.h) into the findings
// of the sanitizers, libFuzzer and tensan. It also reads one-line notices (notices.h), and
// ignores other lines.
class Assembler {
 public:
  struct Sinks {
    FindingSink finding;
    FindingSink aftermath;  // For notices with the role kAftermath.
  };

  explicit Assembler(const Sinks& sinks) : sinks_(&sinks) {}

  // Whether add() needs the next line even if may_concern_a_report() is false for it.
  bool awaits_more() const { return is_in_report() || awaits_task_; }

  void add(Line line, bool may_concern);

  // Emits the last finding, which was held back in case later lines added to it.
  void finish();

 private:
  enum class State : uint8_t {
    kIdle,
    kOpen,
    kIgnoring,  // Skipping the rest of a report that adds nothing to the finding.
    kClosed,
  };

  bool is_in_report() const { return state_ == State::kOpen || state_ == State::kIgnoring; }

  void flush();
  bool add_if_telling(Line line);
  void add_notice(Notice notice, Line line);
  void flush_signal_notice();
  void begin(Head head, Line line);
  bool add_postscript(std::string_view text);
  bool add_summary(Finding summary, Line line);
  void add_to_report(Line line);
  void add_frame(int64_t number, Frame frame);
  void add_stack();
  void fold_frames(std::string_view text);
  void begin_leak(Line line);
  void add_to_message(std::string_view text);

  const Sinks* sinks_;
  State state_ = State::kIdle;
  Finding finding_;
  int64_t first_line_ = 0;
  std::string process_;
  std::string margin_;
  std::string label_;      // For the next stack.
  std::string next_call_;  // For the next finding.
  int64_t last_frame_ = -1;
  bool takes_frames_ = false;
  bool has_direct_leak_ = false;
  bool awaits_task_ = false;
  // Set after a report's first line that was in quotes, until a stack confirms the report.
  std::optional<int> lines_left_for_stack_;
  std::optional<Finding> signal_notice_;
  int64_t signal_notice_line_ = 0;
};

}  // namespace tensan::reporting
