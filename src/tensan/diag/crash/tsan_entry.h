#pragma once

#include <csignal>

#include "tensan/diag/crash/fatal_signals.h"

namespace tensan::internal {

// A signal can arrive inside TSan's runtime, and instrumented code may then be unable to run. This
// returns if such code can run. Otherwise it calls `earlier`, normally TSan's own handler, and dies
// by the signal. Without TSan it does nothing.
void make_tsan_usable(const SignalEvent& event, const struct sigaction& earlier);

}  // namespace tensan::internal
