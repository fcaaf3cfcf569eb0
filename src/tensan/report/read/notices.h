// Failures that are announced in one line, without the shape of a report.
#pragma once

#include <optional>
#include <string_view>

#include "tensan/report/finding.h"

namespace tensan::reporting {

inline constexpr std::string_view kUnclassified = "unclassified-failure";

struct Notice {
  enum class Role : uint8_t {
    kFailure,
    kBeforeSignal,  // A failure, unless the report of a fatal signal follows and says more.
    kAftermath,  // Also printed after real reports, so it counts only if there is no other error.
    kHarmless,   // It only looks like a failure.
  };

  Role role;
  Finding finding;
};

std::optional<Notice> parse_notice(std::string_view line);

// A finding that has only its message to tell it from others.
Finding finding_from_message(std::string_view tool, std::string_view kind,
                             std::string_view message);

// A quick test that every notice and every first line of a report passes, even inside a wrapping,
// and that most other lines fail.
bool may_concern_a_report(std::string_view text);

// Whether `margin`, the text before a possible message, looks like a logger's prefix, a tag or a
// test's progress marks.
bool ends_like_a_prefix(std::string_view margin);

// Whether what follows `margin` on its line is quoted, or is part of a comment or a command.
bool is_quotation(std::string_view margin);

// Whether what looks like a report in the line is part of a test's name, or of a comment in code.
bool names_or_describes_a_test(std::string_view line);

}  // namespace tensan::reporting
