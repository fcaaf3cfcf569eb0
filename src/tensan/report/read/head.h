// The first and the last line of each tool's reports.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tensan/report/finding.h"

namespace tensan::reporting {

inline constexpr std::string_view kMemoryLeak = "memory-leak";

struct Head {
  Finding finding;
  std::string process = {};      // Empty if the line does not say.
  std::string_view margin = {};  // What precedes the report on its line.
};

std::optional<Head> parse_head(std::string_view line);

// All that a SUMMARY line says of its finding.
std::optional<Finding> parse_summary(std::string_view line);

}  // namespace tensan::reporting
