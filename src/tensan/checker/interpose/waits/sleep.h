// Judges a process in which every thread is waiting for another. The launcher notices that, and
// asks one of the threads to look.
#pragma once

#include <ucontext.h>

#include "tensan/checker/core/requests.h"
#include "tensan/checker/interpose/waits/wakers.h"

namespace tensan::checker {

// Reports a deadlock, an unsafe-handler, a wait-after-fork, or nothing. It needs a large stack.
void judge_sleep(const Request& request, const ucontext_t& context, const Handlers& handlers);

}  // namespace tensan::checker
