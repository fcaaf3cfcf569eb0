#pragma once

#include "tensan/diag/report.h"
#include "tensan/engine/tasks/graph.h"

namespace tensan::internal {

// The `hang` finding: what is running, what is blocked, and what each of those waits for.
Finding describe_stall(const Graph& graph, double timeout_seconds, size_t threads_in_wait_all);

}  // namespace tensan::internal
