#pragma once

#include "tensan/checker/launcher/collector.h"

namespace tensan::checker {

// Has every descendant of this process report where it is, and then kills them all.
void end_hung_processes(Collector& collector);

}  // namespace tensan::checker
