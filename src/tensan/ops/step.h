#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include "tensan/ops/call.h"
#include "tensan/tensor/lineage.h"

namespace tensan::internal {

// One operator on a tape.
struct Step {
  Step(const OpCall& step_call, const std::vector<Tensor>& step_outputs, int64_t step_round);

  // Whether one of its tensors has been overwritten since the step was recorded.
  bool is_stale() const;

  // Whether anything but this step refers to an output: a tensor, a later step or a task.
  bool is_needed() const;

  OpCall call;
  std::vector<Tensor> outputs;
  std::vector<Snapshot> inputs;  // The inputs as they were when the operator read them.
  // The last round (see tape.cpp) that recorded or used this step. Always 0 for a step recorded in
  // the first round.
  int64_t round;
};

using Steps = std::list<Step>;  // Oldest first.

// Whether a gradient would flow from that output to that input, if the operator has one.
bool carries_gradient(const OpCall& call, size_t output, size_t input);

// Notes the lineage of an output that `call` is about to write.
void note_output(const OpCall& call, size_t index, const Tensor& output);

// Notes that `target` is about to receive a gradient that was computed from `inputs`.
void note_gradient(const GradTarget& target, std::vector<Tensor> inputs);

}  // namespace tensan::internal
