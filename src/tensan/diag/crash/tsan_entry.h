#pragma once

#include <csignal>

#include "tensan/diag/crash/fatal_signals.h"

namespace tensan::internal {

// A signal can arrive inside TSan, and then instrumented code may be unable to run. This returns if
// it can. Otherwise it calls `earlier`, normally TSan's own handler, and dies by the signal.
// In other builds it does nothing.
void make_tsan_usable(const SignalEvent& event, const struct sigaction& earlier);

}  // namespace tensan::internal
