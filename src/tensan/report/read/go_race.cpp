#include "tensan/report/read/go_race.h"

#include <utility>

#include "tensan/report/finding.h"
#include "tensan/report/read/frame_line.h"
#include "tensan/report/read/notices.h"

namespace tensan::reporting {
namespace {

// "cache::(*Map)::Put" for "example.com/cache.(*Map).Put()", so that its base name is "Put".
std::string with_scope_operators(std::string_view function) {
  function.remove_suffix(std::string_view("()").size());
  std::string name;
  for (const char letter : clipped(file_name(function)))
    name += letter == '.' ? "::" : std::string(1, letter);
  return name;
}

}  // namespace

void GoRaceReader::add(const Line& line) {
  constexpr std::string_view kHead = "WARNING: DATA RACE";
  if (line.text.ends_with(kHead)) {
    finish();
    finding_ = {.kind = {"data-race"},
                .message = "data race",
                .tool = std::string(kGoRaceDetector),
                .is_cut_short = true};
    first_line_ = line.number;
    needs_stack_ = line.is_quoted || line.text != kHead;
    takes_frames_ = false;
  } else if (finding_ && line.text.ends_with("==================")) {
    finding_->is_cut_short = false;
    finish();
  } else if (finding_) {
    add_to_report(line.text);
  }
}

void GoRaceReader::add_to_report(std::string_view text) {
  std::vector<Stack>& stacks = finding_->stacks;
  if (text.ends_with(':') && has(text, "oroutine")) {
    takes_frames_ = stacks.size() < kMostStacks;
    if (takes_frames_) stacks.push_back({.label = clipped(text.substr(0, text.size() - 1))});
  } else if (text.ends_with("()")) {
    function_ = with_scope_operators(text);
  } else if (takes_frames_ && !function_.empty()) {
    std::optional<Frame> frame = parse_place(before(text, " +0x"));
    if (!frame || stacks.back().frames.size() == kMostFrames) return;
    frame->function = std::exchange(function_, {});
    stacks.back().frames.push_back(*std::move(frame));
  }
}

void GoRaceReader::finish() {
  std::optional<Finding> finding = std::exchange(finding_, std::nullopt);
  if (finding && !(needs_stack_ && finding->stacks.empty()))
    (*sink_)(*std::move(finding), first_line_);
}

}  // namespace tensan::reporting
