// A single comparison with the reference, on any engine.
#pragma once

#include <optional>

#include "tensan/diag/report.h"
#include "tensan/ops/call.h"
#include "tensan/ops/sampler.h"

namespace tensan::internal {

// A valid call, with a dtype and arguments of the sampler's choosing.
OpCall sample_call(const OpRecord& record, Sampler& sampler);

// Runs the call, and says what is wrong with its outputs, if anything.
std::optional<Finding> compare_with_reference(const OpCall& call);

}  // namespace tensan::internal
