// The lines of a stack trace, as the sanitizers and tensan print them.
#pragma once

#include <optional>
#include <string_view>

#include "tensan/report/finding.h"

namespace tensan::reporting {

struct FrameLine {
  int64_t number;
  Frame frame;
};

// Nothing if the line is not a frame. Text before the frame's number is ignored.
std::optional<FrameLine> parse_frame_line(std::string_view line);

// "file:line", "file:line:column" or "(module+0x1f)", and nothing else.
std::optional<Frame> parse_place(std::string_view text);

}  // namespace tensan::reporting
