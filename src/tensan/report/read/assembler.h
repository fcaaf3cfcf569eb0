#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tensan/report/finding.h"
#include "tensan/report/read/head.h"
#include "tensan/report/read/line.h"
#include "tensan/report/read/notices.h"

namespace tensan::reporting {

// Puts one writer's lines together into the findings of the sanitizers, libFuzzer and tensan, and
// reads its notices. Other lines are ignored.
class Assembler {
 public:
  struct Sinks {
    FindingSink finding;
    FindingSink aftermath;  // For the notices with that role.
  };

  explicit Assembler(const Sinks& sinks) : sinks_(&sinks) {}

  // Whether it needs the next line even if that fails may_concern_a_report.
  bool awaits_more() const { return is_in_report() || awaits_task_; }

  void add(Line line, bool may_concern);

  // Hands over the last finding, which is held back for the lines that may follow it.
  void finish();

 private:
  enum class State : uint8_t {
    kIdle,
    kOpen,
    kIgnoring,  // The rest of a report that adds nothing to the finding.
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
  std::optional<int> lines_left_for_stack_;  // Set while a quoted first line has no stack.
  std::optional<Finding> signal_notice_;
  int64_t signal_notice_line_ = 0;
};

}  // namespace tensan::reporting
