#pragma once

#include <string>

#include "tensan/diag/options.h"

namespace tensan::internal {

// Returns its argument, or throws the Error that parsing the same values would have.
Options validated(const Options& options);

// The seed, and whatever differs from the defaults, as TENSAN_OPTIONS.
std::string format_options(const Options& options);

}  // namespace tensan::internal
