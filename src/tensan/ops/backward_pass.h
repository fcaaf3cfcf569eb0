#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tensan/ops/tape.h"

namespace tensan::internal {

// One operator on a tape.
struct Step {
  Step(const OpCall& step_call, const std::vector<Tensor>& step_outputs);

  // The sum of the versions of the storage of its inputs and outputs.
  uint64_t current_version() const;

  OpCall call;
  std::vector<Tensor> outputs;
  uint64_t version = current_version();
};

// Tape::backward.
void run_backward(std::span<const Step> steps, const Tensor& result,
                  std::span<const GradSource> sources, const Tensor& result_grad);

}  // namespace tensan::internal
