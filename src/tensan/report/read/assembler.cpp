#include "tensan/report/read/assembler.h"

#include <utility>

#include "tensan/base/text/text.h"
#include "tensan/findings/text.h"
#include "tensan/report/finding.h"
#include "tensan/report/operators.h"
#include "tensan/report/read/frame_line.h"

namespace tensan::reporting {
namespace {

constexpr std::string_view kPythonLabel = "in Python";

bool is_signal(const Finding& finding) {
  return is_any(finding.kind.name, {"deadly-signal", "fuzz-target-exited", "stack-overflow", "SEGV",
                                    "BUS", "FPE", "ILL", "ABRT"});
}

// Whether the finding reports a fatal signal, and so supersedes a kBeforeSignal notice.
bool is_death(const Finding& finding) {
  return is_signal(finding) || finding.kind.name == internal::kCrash.name ||
         has(finding.message, " on unknown address");
}

// The most lines that may separate such a notice from its report.
constexpr int64_t kLinesBeforeDeath = 50;

// Whether `second` only reports the signal that followed tensan's own report, `first`, of the same
// fault. When a fault is reported twice, tensan's report is kept, since it says more.

bool is_echo(const Finding& first, const Finding& second) {
  if (first.tool != kTensan || second.tool == kTensan || !is_signal(second)) return false;
  const bool was_halted = second.tool == kLibFuzzer || second.kind.name == "ABRT";
  return was_halted
             ? first.kind.severity == Severity::kError
             : is_any(first.kind.name, {internal::kCrash.name, internal::kStackOverflow.name});
}

bool is_explanation(const Finding& first, const Finding& second) {
  return first.tool == "AddressSanitizer" && second.kind.name == internal::kWorkspaceOverflow.name;
}

bool is_detail(std::string_view text) {
  return starts_with_any(text, {"READ of size", "WRITE of size", "Location is global '",
                                "Cycle in lock order"}) ||
         has_any(text, {" is located ", "==The signal is caused by", "==Hint: "});
}

bool is_label(std::string_view text, const Finding& finding) {
  if (!text.ends_with(':')) return false;
  return finding.tool == kTensan ? !text.starts_with("==") : has_any(text, {" by ", " here"});
}

}  // namespace

void Assembler::add(Line line, bool may_concern) {
  if (is_in_report() && !margin_.empty() && skip(line.text, margin_))
    take_while(line.text, is_blank);
  if (std::exchange(awaits_task_, false) && is_in_operator(finding_))
    finding_.operator_name = operator_of_task(line.text);
  if (lines_left_for_stack_ && --*lines_left_for_stack_ < 0) flush();

  if (may_concern && add_if_telling(line)) return;
  if (is_in_report() && finding_.kind.name == kMemoryLeak && has(line.text, "irect leak of "))
    return begin_leak(line);
  if (state_ == State::kOpen) add_to_report(line);
}

// Returns whether the line starts, ends or follows a report, or is a notice.
bool Assembler::add_if_telling(Line line) {
  std::optional<Finding> summary = parse_summary(line.text);
  if (summary && add_summary(*std::move(summary), line)) return true;
  if (std::optional<Head> head = parse_head(line.text)) {
    const auto notice = has(line.text, "WARNING: ") ? parse_notice(line.text) : std::nullopt;
    if (!notice || notice->role != Notice::Role::kHarmless) begin(*std::move(head), line);
    return true;
  }
  if (add_postscript(line.text)) return true;
  // The message of a tensan report may quote anything, so it is not searched for notices.
  const bool is_message =
      state_ == State::kOpen && finding_.tool == kTensan && finding_.stacks.empty();
  const bool is_frame = state_ == State::kOpen && line.text.starts_with('#');
  if (line.is_quoted || is_message || is_frame) return false;
  std::optional<Notice> notice = parse_notice(line.text);
  if (!notice) return false;
  add_notice(*std::move(notice), line);
  return true;
}

void Assembler::add_notice(Notice notice, Line line) {
  using enum Notice::Role;
  if (notice.role == kAftermath) {
    sinks_->aftermath(std::move(notice.finding), line.number);
  } else if (notice.role == kBeforeSignal) {
    if (is_in_report() && is_death(finding_)) return;
    // Each thread that gets the signal prints the same notice.
    const bool is_repeated = signal_notice_ && signal_notice_->subject == notice.finding.subject &&
                             line.number - signal_notice_line_ <= kLinesBeforeDeath;
    if (is_repeated) return;
    flush_signal_notice();
    signal_notice_ = std::move(notice.finding);
    signal_notice_line_ = line.number;
  } else if (notice.role == kFailure && notice.finding.tool == kTensan) {
    flush();  // Make this the current finding: the lines that follow refer to it.
    state_ = State::kClosed;
    finding_ = std::move(notice.finding);
    first_line_ = line.number;
    process_.clear();
  } else if (notice.role == kFailure) {
    sinks_->finding(std::move(notice.finding), line.number);
  }
}

void Assembler::flush_signal_notice() {
  if (std::optional<Finding> notice = std::exchange(signal_notice_, std::nullopt))
    sinks_->finding(*std::move(notice), signal_notice_line_);
}

void Assembler::finish() {
  flush();
  flush_signal_notice();
}

void Assembler::flush() {
  if (std::exchange(lines_left_for_stack_, std::nullopt)) state_ = State::kIdle;
  if (state_ == State::kIdle) return;
  // A report that is still open was truncated, except that GCC's UBSan prints no closing line.
  if (state_ == State::kOpen && !(finding_.tool == kUbsan && finding_.stacks.empty()))
    finding_.is_cut_short = true;
  // The last frame may have been cut in mid-line by other output. Drop it if it has no location.
  if (state_ == State::kOpen && takes_frames_ && !finding_.stacks.back().frames.empty()) {
    std::vector<Frame>& frames = finding_.stacks.back().frames;
    if (frames.back().line == 0 && frames.back().module.empty()) frames.pop_back();
  }
  state_ = State::kIdle;
  sinks_->finding(std::exchange(finding_, {}), first_line_);
}

void Assembler::begin(Head head, Line line) {
  // A quoted mention of a report must not end the real report that is open.
  if (line.is_quoted && state_ == State::kOpen && !lines_left_for_stack_ && finding_.tool != kUbsan)
    return;
  if (is_death(head.finding) && line.number - signal_notice_line_ <= kLinesBeforeDeath)
    signal_notice_.reset();
  if (state_ != State::kIdle && !process_.empty() && head.process == process_) {
    if (is_echo(finding_, head.finding)) {
      state_ = State::kIgnoring;
      return;
    }
    if (is_explanation(finding_, head.finding)) {
      next_call_ = std::move(finding_.call);
      line.number = first_line_;
      state_ = State::kIdle;
    }
  }
  flush();
  state_ = State::kOpen;
  finding_ = std::move(head.finding);
  finding_.call = std::exchange(next_call_, {});
  finding_.is_cut_short = !line.is_whole;
  first_line_ = line.number;
  process_ = std::move(head.process);
  margin_ = clipped(internal::trim(head.margin));
  label_.clear();
  takes_frames_ = false;
  has_direct_leak_ = false;
  constexpr int kMostLinesBeforeStack = 4;
  if (line.is_quoted) lines_left_for_stack_ = kMostLinesBeforeStack;
}

bool Assembler::add_postscript(std::string_view text) {
  if (const auto call = after(text, "tensan: the input is "); !call.empty()) {
    flush();
    next_call_ = clipped(call);
    return true;
  }
  if (state_ == State::kIdle) return false;
  if (const auto command = after(text, "tensan: to replay this run: "); !command.empty()) {
    // A truncated command is useless, so skip one that is too long. A later command goes first: it
    // comes from the outer program, and needs less setup.
    constexpr size_t kMostCommands = 2;
    if (command.size() <= kLongestTextBytes && finding_.replay.size() < kMostCommands)
      finding_.replay.emplace(finding_.replay.begin(), command);
  } else if (const auto check = after(text, "tensan: check '"); !check.empty()) {
    finding_.call = clipped(after(check, "' failed for "));
  } else if (const auto input = after(text, "Test unit written to "); !input.empty()) {
    finding_.input = clipped(input);
  } else if (text.ends_with("tensan: the report above comes from a task")) {
    awaits_task_ = true;
  } else {
    return false;
  }
  return true;
}

bool Assembler::add_summary(Finding summary, Line line) {
  // LeakSanitizer's summary may carry ASan's name.
  const bool ends_report = state_ == State::kIgnoring || summary.tool == finding_.tool ||
                           (summary.kind.name == kMemoryLeak && finding_.kind.name == kMemoryLeak);
  if (is_in_report() && ends_report) {
    state_ = State::kClosed;
    return true;
  }
  // The log starts in the middle of a report, or kept only this line of it.
  if (!line.text.starts_with("SUMMARY") || !line.is_whole || line.is_quoted ||
      summary.kind.name.empty())
    return false;
  flush();
  state_ = State::kClosed;
  finding_ = std::move(summary);
  first_line_ = line.number;
  process_.clear();
  return true;
}

void Assembler::add_to_report(Line line) {
  const std::string_view text = line.text;
  if (text.empty() || !line.is_whole) return;  // Half a frame would name the wrong place.
  if (text.starts_with("... #")) return fold_frames(text);
  if (std::optional<FrameLine> frame = parse_frame_line(text))
    return add_frame(frame->number, std::move(frame->frame));

  const bool is_ours = finding_.tool == kTensan;
  if (has(text, "[failed to restore the stack]")) {
    add_stack();
  } else if (is_ours && text.starts_with("hint: ")) {
    finding_.hint = clipped(after(text, ": "));
  } else if (is_ours && text.starts_with(internal::kLeadLabel) && !finding_.message.empty()) {
    return;  // It repeats one of the frames.
  } else if (is_ours && finding_.message.empty()) {
    add_to_message(text);
  } else if (is_label(text, finding_)) {
    label_ = clipped(text.substr(0, text.size() - 1));
  } else if (is_ours && !finding_.hint.empty()) {
    finding_.hint = clipped(finding_.hint + "\n" + std::string(text));
  } else if (is_ours ? finding_.stacks.empty() && !text.starts_with("raw: ") : is_detail(text)) {
    add_to_message(text.starts_with("==") ? after(text.substr(2), "==") : text);
  }
}

void Assembler::add_frame(int64_t number, Frame frame) {
  lines_left_for_stack_.reset();
  if (number == 0) {
    // UBSan prints one stack at most. Another comes from something else.
    takes_frames_ = false;
    if (finding_.tool != kUbsan || finding_.stacks.empty()) add_stack();
  } else if (number <= last_frame_) {
    return;
  }
  last_frame_ = number;
  if (takes_frames_ && finding_.stacks.back().frames.size() < kMostFrames)
    finding_.stacks.back().frames.push_back(std::move(frame));
}

void Assembler::add_stack() {
  takes_frames_ = finding_.stacks.size() < kMostStacks;
  if (!takes_frames_) return;
  Stack& stack = finding_.stacks.emplace_back();
  stack.is_python = label_ == kPythonLabel;
  if (!stack.is_python) {
    stack.label = std::move(label_);
  } else if (finding_.stacks.size() > 1) {
    stack.label = finding_.stacks.end()[-2].label;
  }
  label_.clear();
  stack.frames.reserve(kMostFrames / 4);
}

// "... #3 repeats 90 more times", or "... #3 to #5 repeat 90 more times".
void Assembler::fold_frames(std::string_view text) {
  std::string_view rest = after(text, "#");
  const std::optional<int64_t> first = internal::parse_integer(take_while(rest, is_digit));
  if (!first || !takes_frames_) return;
  std::vector<Frame>& frames = finding_.stacks.back().frames;
  for (auto i = static_cast<size_t>(*first); i < frames.size(); ++i) frames[i].repeated_frames = 1;
}

// Each leaking allocation site is a separate finding. Indirect leaks are ignored, unless there is
// no direct one.
void Assembler::begin_leak(Line line) {
  const bool is_direct = has(line.text, "Direct leak of ");
  if (!is_direct && has_direct_leak_) {
    state_ = State::kIgnoring;
    return;
  }
  has_direct_leak_ = is_direct;
  if (!finding_.stacks.empty()) {
    Finding next = {.kind = {finding_.kind.name}, .tool = finding_.tool, .call = finding_.call};
    state_ = State::kClosed;
    flush();
    finding_ = std::move(next);
    first_line_ = line.number;
  }
  state_ = State::kOpen;
  takes_frames_ = false;
  finding_.message = clipped(before(line.text, " allocated from"));
}

void Assembler::add_to_message(std::string_view text) {
  std::string& message = finding_.message;
  if (message.size() >= kLongestTextBytes) return;
  if (!message.empty()) message += "\n  ";
  message += text.substr(0, kLongestTextBytes);
}

}  // namespace tensan::reporting
