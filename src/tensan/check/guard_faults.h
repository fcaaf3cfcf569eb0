// Turns a fault on a GuardedArray's guard pages into a finding.
#pragma once

#include <optional>

#include "tensan/diag/report.h"

namespace tensan::internal {

// From now on, on any thread. Other faults go where they would have gone.
void watch_guard_pages();

// OpenBLAS reads a little way outside correct arguments, and discards what it finds. Such a read is
// let through. This returns the first since the last call, to be reported if the result turns out
// to depend on it.
std::optional<Finding> take_blas_read();

}  // namespace tensan::internal
