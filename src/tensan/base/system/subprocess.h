// Runs a program from a signal handler: no allocation, no lock, and no fork handlers.
#pragma once

#include <span>
#include <string_view>

#include "tensan/base/system/clock.h"

namespace tensan::internal {

// Returns what the program at `path` wrote to standard output before it ended, filled `buffer` or
// met the deadline; it is then killed. Its environment is empty. `arguments` ends with null.
std::string_view read_program_output(const char* path, const char* const* arguments,
                                     std::span<char> buffer, const Deadline& deadline) noexcept;

}  // namespace tensan::internal
