// Looks for a deadlock while a thread waits for a lock.
#pragma once

#include <ctime>

#include "tensan/checker/interpose/waits/wait.h"

namespace tensan::checker {

// Makes timed attempts at the lock with `wait_until`, and searches between them. Returns an
// attempt's status, or EBUSY if the caller is to wait as usual, and then call withdraw_wait().
using WaitUntil = int (*)(void* lock, const timespec& time);
int wait_watchfully(const CallSite& site, Wait::Kind kind, void* lock, WaitUntil wait_until);

}  // namespace tensan::checker
