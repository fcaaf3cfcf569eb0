// Asks the processes of the run for reports. core/requests.h says how.
#pragma once

#include "tensan/checker/launcher/collector.h"

namespace tensan::checker {

// Returns false if the thread would not get the request.
bool ask_thread(Board& board, pid_t process, pid_t thread, Request request);

// Has every descendant of this process print its stacks.
void show_all_stacks(Collector& collector);

// Has every descendant of this process report where it is, and then kills them all.
void end_hung_processes(Collector& collector);

}  // namespace tensan::checker
