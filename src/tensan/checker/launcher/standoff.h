// A standoff is a group of processes that wait for each other, and for nothing else. This finds
// them in a graph of waits, and judges and describes them. It does not touch the system.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tensan/checker/core/requests.h"
#include "tensan/checker/launcher/process_waits.h"
#include "tensan/findings/kinds.h"

namespace tensan::checker {

struct BlockedProcess {
  struct Wait {
    ThreadWait what;
    std::set<pid_t> wakers;  // Every process that could end it. Empty if none is known.
  };

  // Whether it accepts local clients. If it also watches children, it is taken for a fork server,
  // through which its client learns of their ends.
  bool listens() const;

  pid_t id = 0;
  pid_t parent = 0;
  std::string name;
  std::vector<Wait> waits;                // The main thread's is first.
  std::set<pid_t> watched_children = {};  // The end of any of these would run a handler.
};

// The first member is the leader. Its parent is not a member.
using Standoff = std::vector<BlockedProcess>;

// Leaves out a process whose threads wait only for each other, which is SleepWatch's concern.
std::vector<Standoff> find_standoffs(const std::vector<BlockedProcess>& processes);

// Gives nothing if the standoff may be intended. `testimonies` are the members' own, in order.
// While the run is not idle, some other process may mean to kill the members.
std::optional<internal::Severity> judge(const Standoff& standoff,
                                        const std::vector<Testimony>& testimonies,
                                        bool is_run_idle);

// A first line, and then one for each different wait.
std::string describe(const Standoff& standoff);
std::string_view cure_for(const Standoff& standoff);

}  // namespace tensan::checker
