#include "tensan/report/finding.h"

#include <fmt/format.h>

namespace tensan::reporting {

std::string location_of(const Frame& frame) {
  if (frame.file.empty())
    return frame.module.empty() ? "" : fmt::format("({}+{})", frame.module, frame.offset);
  return frame.line > 0 ? fmt::format("{}:{}", frame.file, frame.line) : frame.file;
}

std::string place_of(const Frame& frame) {
  std::string location = location_of(frame);
  if (frame.function.empty()) return location;
  return location.empty() ? frame.function : location + " in " + frame.function;
}

}  // namespace tensan::reporting
