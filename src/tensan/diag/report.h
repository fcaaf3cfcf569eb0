// Publishing a finding. Every detector reports through here.
#pragma once

#include <string>

#include "tensan/diag/stack_trace.h"
#include "tensan/findings/kinds.h"

namespace tensan::internal {

// `label` is such as "allocated here", or empty for the place of the fault itself.
Stack stack_at(std::string label, const StackTrace& trace);

struct PushedTask {
  std::string name;
  StackTrace pushed_at;
};

// Names the task that the finding concerns, and adds the stack that pushed it. Without this, a
// report names the task that the reporting thread is working for.
Finding in_task(Finding finding, const PushedTask& task);

// Prints the finding, unless it is suppressed, or one of its kind with the same stacks has been
// printed. An error ends the process with the status `exitcode`: at once, or with halt_on_error=0
// when the program exits.
void report(const Finding& finding) noexcept;

// The same. Returns false if it is suppressed.
bool report_unless_suppressed(const Finding& finding) noexcept;

// As report_unless_suppressed(), but it never ends the process, and does not use the heap. In the
// checker it is async-signal-safe.
bool report_and_continue(const FindingView& finding) noexcept;

// As report(), with the stack of every other thread after the finding.
void report_with_thread_stacks(const Finding& finding) noexcept;

// Ends the process with the status `exitcode`, as an error finding does. It skips exit handlers,
// and waits for no lock that another thread might never release.
[[noreturn]] void halt() noexcept;

// Whether the process is to end once it has reported this error.
bool halts_after(FindingKind error) noexcept;

// Only prints: it does not end the process, or name the task. For explaining a sanitizer's report,
// after which both of those happen anyway.
void print_finding(const Finding& finding) noexcept;

// Has `hook` called before an error ends the process. A fuzz target saves its input this way.
void call_before_halting(void (*hook)());

}  // namespace tensan::internal
