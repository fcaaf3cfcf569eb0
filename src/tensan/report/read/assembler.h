#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tensan/report/finding.h"
#include "tensan/report/read/head.h"

namespace tensan::reporting {

// Is given each finding, and the line on which it starts.
using FindingSink = std::function<void(Finding&& finding, int64_t line)>;

struct Line {
  std::string_view text;  // Without its prefix.
  int64_t number;
  bool is_whole;
};

// A quick test, which most other lines fail. Inside a report every line matters.
bool may_concern_a_report(std::string_view text);

// Puts one writer's lines together into findings. Lines that belong to no report are ignored.
class Assembler {
 public:
  explicit Assembler(const FindingSink& sink) : sink_(&sink) {}

  bool is_in_report() const { return state_ == State::kOpen || state_ == State::kIgnoring; }

  void add(Line line);

  // Hands over the last finding, which is held back for the lines that may follow it.
  void flush();

 private:
  enum class State : uint8_t {
    kIdle,
    kOpen,
    kIgnoring,  // The rest of a report that adds nothing to the finding.
    kClosed,
  };

  void begin(Head head, Line line);
  bool add_postscript(std::string_view text);
  void add_summary(Finding summary, Line line);
  void add_to_report(Line line);
  void add_frame(int64_t number, Frame frame);
  void add_stack();
  void fold_frames(std::string_view text);
  void begin_leak(Line line);
  void add_to_message(std::string_view text);

  const FindingSink* sink_;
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
};

}  // namespace tensan::reporting
