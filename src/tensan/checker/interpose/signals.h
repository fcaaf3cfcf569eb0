#pragma once

namespace tensan::checker {

// Reports a fatal signal when it is about to end the process, and not before. The program sees its
// default action wherever our handler stands in for that.
void report_fatal_signals();

// Has the process answer the launcher's timeout with a `hang` finding.
void answer_timeouts();

}  // namespace tensan::checker
