// A finding as text, in the shape of a sanitizer's report. Nothing here allocates.
#pragma once

#include <span>
#include <string_view>

#include "tensan/base/text/writer.h"
#include "tensan/findings/finding.h"
#include "tensan/findings/symbols.h"

namespace tensan::internal {

// Starts the line that names the user's own code, between the message and the stacks.
inline constexpr std::string_view kLeadLabel = "in your code: ";

// A report is the head and then the body. The head needs no symbols.
void write_head(Writer& out, const FindingView& finding, bool colour);
void write_body(Writer& out, const FindingView& finding, const Symbols& symbols, bool colour);

// The parts of a report.
void write_message(Writer& out, std::string_view message);
void write_stacks(Writer& out, std::span<const StackView> stacks, const Symbols& symbols);
void write_place(Writer& out, const FrameView& frame);  // "file:line in function"

// Modules and offsets only, several to a line.
void write_raw_frames(Writer& out, std::span<void* const> return_addresses);

}  // namespace tensan::internal
