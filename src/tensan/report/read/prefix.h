#pragma once

#include <string>
#include <string_view>

namespace tensan::reporting {

// Returns the line without what CI systems, test drivers and launchers put before it, and without
// blanks around it. Sets `writer` to the part that says whose line it is, such as CTest's "12",
// since several writers' lines may alternate. Timestamps are left out of `writer`.
std::string_view without_prefix(std::string_view line, std::string& writer);

}  // namespace tensan::reporting
