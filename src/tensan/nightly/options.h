#pragma once

#include <optional>

#include "tensan/nightly/commands.h"

namespace tensan::nightly {

// argv[0] is "nightly" or "fuzz". Returns nothing after printing the help. The paths in the result
// are absolute, and it has no plan yet. Throws Error.
std::optional<Settings> parse_options(int argc, char** argv);

}  // namespace tensan::nightly
