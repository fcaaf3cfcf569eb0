// Which groups become alerts in GitHub's code scanning, and where in the repository each one is.
#pragma once

#include <string>
#include <vector>

#include "tensan/report/groups.h"
#include "tensan/report/sources.h"

namespace tensan::reporting {

// Code scanning keeps this many results of a run, and refuses a file with five times as many.
inline constexpr size_t kMostAlerts = 5000;

struct Alert {
  // The frames of one stack that are in the repository, innermost first. There is at least one.
  struct Path {
    const Stack* stack;
    std::vector<const Frame*> frames;

    const Frame& culprit() const;
  };

  const Group* group;
  std::vector<Path> paths = {};
  Frame place = {};
  std::string line_hash = {};  // Code scanning tells alerts apart by their kind, file and this.
};

// Errors come first. Fixed groups are left out, since code scanning shows every result as open.
// The alerts point into `groups`, which `sources` must have annotated.
std::vector<Alert> alerts_for(const GroupList& groups, const SourceTree& sources);

// A sentence that says how many groups were past kMostAlerts, or nothing if none was.
std::string describe_omitted_alerts(const GroupList& groups);

}  // namespace tensan::reporting
