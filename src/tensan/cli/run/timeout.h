#pragma once

#include "tensan/cli/run/collector.h"

namespace tensan::cli {

// Keeps a descendant whose parent ends from leaving the tree. Call it before starting the program.
void adopt_orphans();

// Has every descendant of this process report where it is, and then kills them all.
void end_hung_processes(Collector& collector);

}  // namespace tensan::cli
