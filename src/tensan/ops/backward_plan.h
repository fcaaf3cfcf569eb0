// Finds the recorded steps that lead from the sources to a result, and fails if any is missing.
#pragma once

#include <span>
#include <vector>

#include "tensan/ops/step.h"
#include "tensan/ops/tape.h"

namespace tensan::internal {

struct PlannedStep {
  Step* step;
  std::vector<bool> wanted;  // For each input, whether it lies between a source and the result.
};

// The steps to differentiate, oldest first. Throws Error if a gradient would lack a term because
// something was not recorded, or was overwritten.
std::vector<PlannedStep> plan_backward(Steps& steps, const Tensor& result,
                                       std::span<const GradSource> sources);

}  // namespace tensan::internal
