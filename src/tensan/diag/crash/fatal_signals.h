// The single handler for fatal signals. The parts of tensan that need these signals share it, so
// that they are called in a fixed order, whichever of them registered first.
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

// `resolve` is called first, and only for SIGSEGV. If it returns true the access is retried.
void resolve_faults_with(bool (*resolve)(const SignalEvent&));

// `report` is called second, and must not return. Registering it reinstalls tensan's handler, even
// if the program has since replaced that.
void report_crashes_with(void (*report)(const SignalEvent&));

// The crash handler's `report` function. It does not return. Call report_settings() beforehand.
void report_crash(const SignalEvent& event);

// `hook` is called last, and only if the signal has no other handler.
void call_before_dying(void (*hook)());

// Calls the handler that tensan's replaced. Returns false if there was none.
bool call_earlier_handler(const SignalEvent& event);

// Ends the process by the signal's default action, which keeps the status and the core dump.
[[noreturn]] void die_by(int signal);

// Taken by the first thread to crash, which makes the report and never releases it.
OwnerLock& crash_lock();

// While a crash is being reported, nothing else may end the process: without the handler, it would
// already have died by the signal.
bool is_another_thread_crashing();
void give_way_to_crash();  // Never returns if another thread is crashing.

// After a crash has been reported, the process dies by this signal if a sanitizer would exit
// instead, or if an earlier handler hangs. 0 means none.
void choose_final_signal(int signal);
void die_if_signal_chosen();

}  // namespace tensan::internal
