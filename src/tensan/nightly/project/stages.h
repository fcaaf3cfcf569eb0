// Makes a project's plan from its settings.
#pragma once

#include <string>

#include "tensan/nightly/plan.h"
#include "tensan/nightly/project/config.h"

namespace tensan::nightly {

struct ProjectPlan {
  Plan plan;
  Words quick;         // Patterns for the stages of --quick.
  std::string remark;  // For the user, about fuzzers that could not be found.
};

// The working folder must be the project's. To find its fuzzers, this may configure it.
// Throws Error.
ProjectPlan plan_project(const Config& config);

}  // namespace tensan::nightly
