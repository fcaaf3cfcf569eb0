// Takes fatal signals before the program does. Our handler takes the place of the default action,
// and wraps any handler of the program's.
#pragma once

namespace tensan::checker {

void intercept_fatal_signals();

// A fault whose signal is blocked kills the process without calling any handler. So while a crash
// handler runs, the faults that it blocks are left unblocked, until it could tell the difference.
// Call this at that point: when it uses its signal mask, or jumps out.
void block_faults_for_real();

}  // namespace tensan::checker
