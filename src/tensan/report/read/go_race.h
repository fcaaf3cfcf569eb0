#pragma once

#include <optional>
#include <string>

#include "tensan/report/read/line.h"

namespace tensan::reporting {

// Reads the reports of Go's race detector, which gives each frame two lines.
class GoRaceReader {
 public:
  explicit GoRaceReader(const FindingSink& sink) : sink_(&sink) {}

  bool is_in_report() const { return finding_.has_value(); }

  void add(const Line& line);
  void finish();

 private:
  void add_to_report(std::string_view text);

  const FindingSink* sink_;
  std::optional<Finding> finding_;
  int64_t first_line_ = 0;
  std::string function_;
  bool needs_stack_ = false;
  bool takes_frames_ = false;
};

}  // namespace tensan::reporting
