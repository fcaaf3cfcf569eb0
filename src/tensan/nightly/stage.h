#pragma once

#include "tensan/nightly/commands.h"
#include "tensan/nightly/summary.h"

namespace tensan::nightly {

struct Allowance {
  int64_t fuzz_seconds;
  double budget_seconds;  // The time that is left for the whole run.
};

// Runs the step, fills in `stage`, and returns its findings. Each has a command that reproduces it:
// its own if it has one, and otherwise one that runs the stage.
reporting::GroupList run_stage(const Step& step, const Allowance& allowance,
                               const Settings& settings, Stage& stage);

}  // namespace tensan::nightly
