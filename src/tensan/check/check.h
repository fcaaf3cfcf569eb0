// The audit that `tensan check` runs. Link tensan::check. docs/audit.md describes it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tensan/ops/record.h"

namespace tensan {

struct CheckOptions {
  int cases = 200;       // The number of small cases, divided among the dtypes.
  int64_t size = 70000;  // About how many elements the large cases have; 0 leaves them out.
  uint64_t seed = 0;
  double timeout_s = 30;               // A kernel that takes longer is reported as a hang.
  std::vector<std::string> only = {};  // The names of the checks to run; by default all.
  std::vector<std::string> skip = {};

  // The start of the command that is printed for replaying a failure.
  std::string program = "tensan check";
};

// Audits the operator in a child process, and returns whether it passed. A failure is shrunk, and
// reported with the command that replays it. Throws Error for an incomplete record or bad options.
bool check_operator(const OpRecord& record, const CheckOptions& options = {});

}  // namespace tensan
