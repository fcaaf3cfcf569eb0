#pragma once

#include "tensan/checker/core/block_map.h"
#include "tensan/checker/core/call_site.h"

namespace tensan::checker {

// A call of free or realloc on a block that has been freed.
struct DoubleFree {
  Block block;
  Origin freed_at;
  CallSite site;
};

// Returns false if the finding is suppressed. It does not end the process.
bool report_double_free(const DoubleFree& fault);

// The allocator is given such a call, so that it complains as it would have without us, and any
// handler of the program's gets to run. This is set meanwhile, for the report of the crash.
inline constinit thread_local const DoubleFree* double_free_under_way = nullptr;

}  // namespace tensan::checker
