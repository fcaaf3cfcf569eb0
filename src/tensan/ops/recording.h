// How dispatch reaches the Tape that is recording on this thread, if there is one.
#pragma once

#include <vector>

#include "tensan/ops/call.h"

namespace tensan::internal {

bool is_tape_recording();
void record_on_tape(const OpCall& call, const std::vector<Tensor>& outputs);

}  // namespace tensan::internal
