#pragma once

#include <filesystem>
#include <string>

#include "tensan/nightly/summary.h"

namespace tensan::nightly {

struct Allowance {
  int64_t fuzz_seconds;
  double budget_seconds;  // What is left of the run's.
};

// Runs the step, fills in `stage`, and returns its findings. Each has a command that reproduces it,
// which is `replay` if there is none more exact.
reporting::GroupList run_stage(const Step& step, const Allowance& allowance,
                               const std::filesystem::path& out, const std::string& replay,
                               Stage& stage);

}  // namespace tensan::nightly
