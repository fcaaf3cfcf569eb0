// The one handler for fatal signals. The parts of tensan that want them share it, so they are asked
// in a fixed order, whichever came first.
#pragma once

#include <ucontext.h>

#include <array>
#include <csignal>
#include "tensan/base/sync/owner_lock.h"

namespace tensan::internal {

inline constexpr std::array kFatalSignals = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};

struct SignalEvent {
  int signal;
  siginfo_t* info;
  ucontext_t* context;
};

// Asked first, about SIGSEGV only. If it returns true the access is tried again.
void resolve_faults_with(bool (*resolve)(const SignalEvent&));

// Asked next, and does not return. It displaces any handler that has displaced tensan's.
void report_crashes_with(void (*report)(const SignalEvent&));

// What the crash handler has asked next. It does not return. Call report_settings() beforehand.
void report_crash(const SignalEvent& event);

// Called last, for a signal that has no other handler.
void call_before_dying(void (*hook)());

// Calls the handler that tensan's replaced. Returns false if there was none.
bool call_earlier_handler(const SignalEvent& event);

// Ends the process by the signal's default action, which keeps the status and the core dump.
[[noreturn]] void die_by(int signal);

// Held for good by the first thread to crash, which makes the report.
OwnerLock& crash_lock();

// Without the handler the process would be dead by now, so nothing else may end it instead.
bool is_another_thread_crashing();
void give_way_to_crash();  // Does not return if one is.

// Once a crash has been reported, this is how the process ends if a sanitizer would exit instead,
// or an earlier handler hangs. 0 is for none.
void choose_final_signal(int signal);
void die_if_signal_chosen();

}  // namespace tensan::internal
