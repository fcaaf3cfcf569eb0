// This process's part when the launcher finds that it and others wait for each other.
#pragma once

#include <ucontext.h>

#include "tensan/checker/core/requests.h"
#include "tensan/checker/interpose/waits/wakers.h"

namespace tensan::checker {

// Both need a large stack.
Testimony testify(const Request& request, Handlers handlers);

// Returns false if the finding is suppressed.
bool report_standoff(const Request& request, const StandoffForm& form, const ucontext_t& context);

}  // namespace tensan::checker
