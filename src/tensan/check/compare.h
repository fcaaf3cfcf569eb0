// Checks an operator's results from its record alone. Shared by the tests and the fuzzers.
#pragma once

#include <optional>

#include "tensan/diag/finding.h"
#include "tensan/ops/call.h"
#include "tensan/ops/sampler.h"

namespace tensan::internal {

// A valid call, with a dtype and arguments of the sampler's choosing.
OpCall sample_call(const OpRecord& record, Sampler& sampler);

// Runs the call. Gives `wrong-result` unless the outputs are bit for bit the reference's, or pass
// the record's `verify`.
std::optional<Finding> compare_with_reference(const OpCall& call);

}  // namespace tensan::internal
