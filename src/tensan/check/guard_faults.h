// Turns a fault on a GuardedArray's guard pages into a finding.
#pragma once

#include <optional>

#include "tensan/diag/report.h"

namespace tensan::internal {

// Installs the fault handler, for all threads. Other faults go to the previous handler.
void watch_guard_pages();

// OpenBLAS reads a little way outside correct arguments, and discards what it finds. Such reads are
// allowed. This returns the first one since the previous call, to be reported if the result turns
// out to depend on it.
std::optional<Finding> take_blas_read();

}  // namespace tensan::internal
