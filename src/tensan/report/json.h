// Groups as JSON. One of tensan's own findings reads as a group of one.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "tensan/base/text/json_writer.h"
#include "tensan/report/groups.h"
#include "tensan/report/output.h"

namespace tensan::reporting {

// For reading. JsonWriter does the writing.
using Json = nlohmann::ordered_json;

void write_json(JsonWriter& json, const Group& group);

// One line for each group.
void write_json_lines(const GroupList& groups, const Output& out);

// Throws Error if it is from a later tensan, or a field has the wrong type.
Group group_from(const Json& object);

// Nothing if the text is some other JSON, or none. Throws Error if it is from a later tensan.
std::optional<Group> parse_group(std::string_view text);

// A discarded value if the text is not JSON, or is nested too deeply to be ours.
Json parse_json(std::string_view text);

// Reads what `tensan report --json` wrote, or a nightly's summary.json. Throws Error.
GroupList read_baseline(const std::string& path);

}  // namespace tensan::reporting
