// How dispatch tells autograd of the operators that it runs.
#pragma once

#include <vector>

#include "tensan/ops/call.h"

namespace tensan::internal {

// Whether a Tape on this thread has yet to run its first backward pass.
bool is_tape_in_first_pass();

// Does nothing unless a Tape is recording on this thread.
void record_on_tape(const OpCall& call, const std::vector<Tensor>& outputs);

}  // namespace tensan::internal
