// The descendants of this process, as /proc shows them.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tensan/base/system/clock.h"

namespace tensan::internal {

// From now on, a descendant whose parent ends becomes a child of this process, and so stays in the
// tree. Call it before starting any.
void adopt_orphans();

// The fields of a `status` file in /proc, such as "Name" and "State".
using ProcessStatus = std::map<std::string, std::string>;

pid_t id_of(ProcessStatus& status);

// Whether a field such as "SigCgt" includes the signal.
bool has_signal(const std::string& mask, int signal);

// 0 if the process has gone. Async-signal-safe.
pid_t parent_of(pid_t process) noexcept;

// Empty if the process has gone.
std::string name_of(pid_t process);

// Every process that /proc shows.
std::vector<pid_t> all_processes();

struct Descendant {
  pid_t id;
  ProcessStatus status;
};

// Parents come before their children. `spared`, and processes that have ended, are left out.
std::vector<Descendant> descendants(pid_t spared = 0);

// The status of each of a process's threads.
std::vector<ProcessStatus> threads_of(pid_t process);

// Kills every descendant but `spared`, calls `pause`, and repeats until none is left, since a
// descendant may be forking. It gives up at the deadline, since one may be stuck in the kernel.
void kill_descendants(const Deadline& deadline, const std::function<void()>& pause,
                      pid_t spared = 0);

}  // namespace tensan::internal
