#pragma once

#include "tensan/diag/options.h"

namespace tensan::internal {

// Returns its argument, or throws the Error that parsing the same values would have.
Options validated(const Options& options);

}  // namespace tensan::internal
