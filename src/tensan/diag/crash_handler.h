// Reports fatal signals and uncaught exceptions. docs/diagnostics.md describes the reports.
#pragma once

namespace tensan {

// From now on SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT and std::terminate give a `crash` or
// `stack-overflow` report. The handler that was there before is then called, and the process dies
// by its signal. A program that recovers from such signals installs its own handler after this one.
//
// It also calls prepare_thread_for_crashes(). Later calls do only that.
void install_crash_handler();

// Gives the calling thread an alternate signal stack, without which its own stack overflow cannot
// be reported. The engine does this for its threads.
void prepare_thread_for_crashes();

// Prints the stack and the task of every thread, to the same destination as reports. It interrupts
// each thread with SIGURG, so a sleep or a poll may return early. After install_crash_handler() a
// signal handler may call it.
void print_thread_stacks();

}  // namespace tensan
