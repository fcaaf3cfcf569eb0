#pragma once

#include <cstdint>
#include <span>

#include "tensan/ops/step.h"
#include "tensan/ops/tape.h"

namespace tensan::internal {

// Implements Tape::backward. The steps that it differentiates are marked as used in `round`.
void run_backward(Steps& steps, int64_t round, const Tensor& result,
                  std::span<const GradSource> sources, const Tensor& result_grad);

}  // namespace tensan::internal
