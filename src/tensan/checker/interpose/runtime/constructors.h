// Tells whether the thread is running a library's constructors.
#pragma once

#include "tensan/checker/core/call_site.h"

namespace tensan::checker {

// Set it when the loader is about to run some. It is cleared when they are found to be over.
inline constinit thread_local bool may_be_in_constructors = false;

bool is_under_loader(CallSite site);

inline bool is_in_constructors(const CallSite& site) {
  return may_be_in_constructors && is_under_loader(site);
}

}  // namespace tensan::checker
