// The input and output types that the readers of all tools' reports share.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "tensan/report/finding.h"

namespace tensan::reporting {

struct Line {
  std::string_view text;
  int64_t number;
  bool is_whole = true;

  // Whether the text is a quoted string that may only mention a report, such as a test's name. It
  // then counts as a report only if a stack follows.
  bool is_quoted = false;
};

// Receives each finding, and the line on which it starts.
using FindingSink = std::function<void(Finding&& finding, int64_t line)>;

}  // namespace tensan::reporting
