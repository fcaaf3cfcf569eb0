#pragma once

namespace tensan::checker {

// Reports a fatal signal only when it is about to end the process. Our handler takes the place of
// the default action, and the program still sees SIG_DFL when it asks.
void report_fatal_signals();

// Has the process answer the launcher's timeout with a `hang` finding.
void answer_timeouts();

}  // namespace tensan::checker
