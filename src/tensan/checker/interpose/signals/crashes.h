// Reports a fatal signal that is about to end the process.
#pragma once

#include "tensan/diag/crash/fatal_signals.h"

namespace tensan::checker {

void prepare_crash_reports();

// Does not return. With `--skip crashes`, the process dies without a report.
void crash(const internal::SignalEvent& event);

// Holds back the report of a child's own abort, which may be intended: a death test runs its
// statement in a child, and expects it to abort.
void hold_reports_if_intended(int signal);

bool is_in_abort();

}  // namespace tensan::checker
