// Asks every thread where it is.
#pragma once

#include <vector>

#include "tensan/diag/finding.h"

namespace tensan::internal {

// A stack for each other thread, labelled with its ID, name and task. Threads that are alike, as
// idle workers are, share one.
std::vector<LabelledStack> stacks_of_other_threads();

}  // namespace tensan::internal
