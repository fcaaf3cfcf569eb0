#include <utility>

#include "tensan/nightly/stage_log.h"
#include "tensan/report/finding.h"
#include "tensan/report/read/frame_line.h"

namespace tensan::nightly {

void FailureLines::add_line(std::string_view line) {
  constexpr size_t kMostLines = 12;
  constexpr size_t kWidestBytes = 160;
  if (line.empty() || (has_error_ && lines_.size() == kMostLines)) return;
  for (const std::string_view mark : {": Failure", ": error: ", ": fatal error: "}) {
    if (place_.line > 0 || !reporting::has(line, mark)) continue;
    place_ = reporting::parse_place(reporting::before(line, mark)).value_or(place_);
  }
  const bool is_error =
      place_.line > 0 ||
      reporting::has_any(line, {"undefined reference to", "error: undefined symbol"}) ||
      line.starts_with("CMake Error") || reporting::has(line, " sanitizer is not active in: ");
  if (is_error && !std::exchange(has_error_, true)) lines_.clear();
  lines_.emplace_back(line.substr(0, kWidestBytes));
  if (lines_.size() > kMostLines) lines_.pop_front();
}

reporting::Finding FailureLines::to_finding(std::string_view kind, std::string_view subject) const {
  reporting::Finding finding = {.kind = {std::string(kind)},
                                .tool = "nightly",
                                .place = place_,
                                .subject = std::string(subject)};
  for (const std::string& line : lines_)
    finding.message += finding.message.empty() ? line : "\n" + line;
  return finding;
}

}  // namespace tensan::nightly
