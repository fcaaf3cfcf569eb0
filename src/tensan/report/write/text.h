// Findings as plain text.
#pragma once

#include <string>
#include <string_view>

#include "tensan/report/groups.h"
#include "tensan/report/output.h"

namespace tensan::reporting {

// Valid UTF-8 with no control characters but line ends and tabs: safe on a terminal, and in XML.
std::string printable(std::string_view text);

// Like printable(), and also escaped for an element or a quoted attribute in HTML or XML.
std::string escape(std::string_view text);

// "heap-buffer-overflow src/svd.cpp:41 in svd".
std::string title_of(const Finding& finding);

// The message, the stacks and the replay commands.
std::string describe(const Finding& finding);

// "2 errors and 1 warning in 503 reports: 1 new, 2 known, 1 fixed".
std::string totals_of(const GroupList& groups);

// A few lines for each group, and the totals.
void write_overview(const GroupList& groups, const Output& out);

}  // namespace tensan::reporting
