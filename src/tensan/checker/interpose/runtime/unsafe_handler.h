// The unsafe-handler finding.
#pragma once

#include <cstdint>
#include <string_view>

#include "tensan/checker/interpose/runtime/safe_report.h"
#include "tensan/diag/crash/fatal_signals.h"

namespace tensan::checker {

// The innermost fatal signal whose handler this thread is running. It stays set if that handler is
// left by an exception, so it is evidence only beside a signal's frame on the stack.
struct HandledFault {
  int signal = 0;
  int first_signal = 0;  // Of the outermost handler.
  int depth = 0;         // How many handlers are running, one inside another.
  uint64_t blocked = 0;  // The faults that the program believes blocked. Bit N - 1 is signal N.
  uint64_t path = 0;     // If it came from inside a handler, a hash of that handler's frames.
  internal::SignalEvent event = {};
};
inline constinit thread_local HandledFault handled_fault;

// `deed` completes "a signal handler ...". The handler's stack starts at `instruction`. `taken_at`
// is where the lock in question was taken, if any. Returns false if the finding is suppressed.
bool report_unsafe_handler(std::string_view deed, uintptr_t instruction, StackId taken_at = 0);

void advise_on_crash_handlers(SafeReport& report);

// Whether a signal's frame lies between the frame at `instruction` and the start of the thread.
bool is_in_signal_handler(uintptr_t instruction);

}  // namespace tensan::checker
