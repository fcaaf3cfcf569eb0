// What the readers of each tool's reports take and give.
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

  // Whether it is a string that may only mention a report, such as a test's name. Only a stack
  // then shows that it is a report.
  bool is_quoted = false;
};

// Is given each finding, and the line on which it starts.
using FindingSink = std::function<void(Finding&& finding, int64_t line)>;

}  // namespace tensan::reporting
