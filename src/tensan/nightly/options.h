// The command line of ci/nightly, which hands it to the driver unchanged.
#pragma once

#include <optional>

#include "tensan/nightly/commands.h"

namespace tensan::nightly {

// Every path in the result is absolute. Returns nothing if it has printed the help instead.
// Throws Error for bad usage.
std::optional<Settings> parse_options(int argc, char** argv);

}  // namespace tensan::nightly
