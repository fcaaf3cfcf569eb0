// Proves that a build's sanitizers are active, since a project can override the flags.
#pragma once

#include "tensan/nightly/project/config.h"

namespace tensan::nightly {

// For each different set of sanitizer flags among the build's compilations, this compiles a program
// with a planted fault, and requires its report. It prints what it finds.
bool prove_sanitizers(const Build& build);

}  // namespace tensan::nightly
