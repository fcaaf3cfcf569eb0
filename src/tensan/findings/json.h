// A finding as JSON. docs/diagnostics.md and docs/report.md describe the fields.
#pragma once

#include <functional>

#include "tensan/base/text/json_writer.h"
#include "tensan/findings/finding.h"
#include "tensan/findings/symbols.h"

namespace tensan::internal {

// Raise this when a field is removed or changes its meaning. Adding a field needs no new version.
inline constexpr int kFindingVersion = 1;

// Writes one line, and allocates nothing.
void write_json_line(Writer& out, const FindingView& finding, const Symbols& symbols);

// Writes one object. `write_more_members` may add to it.
void write_json(JsonWriter& json, const Finding& finding,
                const std::function<void()>& write_more_members);
void write_json(JsonWriter& json, const Frame& frame);

}  // namespace tensan::internal
