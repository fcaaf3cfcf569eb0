// Pages that need no other file, and run no script.
#pragma once

#include <string>
#include <string_view>

#include "tensan/report/groups.h"
#include "tensan/report/write/text.h"

namespace tensan::reporting {

enum class Tone : uint8_t { kGood, kBad, kMiddling, kQuiet };

// The style sheet's class for it.
std::string_view class_of(Tone tone);

// `path` is relative to the page.
std::string link_to(std::string_view path, std::string_view text);

void begin_page(std::string_view title, std::string_view verdict, Tone tone, const Output& out);
void end_page(const Output& out);

// With `link_logs`, the logs' names are paths relative to the page.
void write_findings(const GroupList& groups, bool link_logs, const Output& out);

// The page of `tensan report`.
void write_html(const GroupList& groups, const Output& out);

}  // namespace tensan::reporting
