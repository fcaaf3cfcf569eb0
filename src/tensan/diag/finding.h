// A finding is a fault in the program, as opposed to bad input. Every detector reports through
// here.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tensan/diag/kinds.h"
#include "tensan/diag/stack_trace.h"
#include "tensan/diag/symbols/symbols.h"

namespace tensan::internal {

struct LabelledStack {
  std::string label;  // Such as "allocated here"; empty for the place of the fault itself.
  StackTrace trace;
  std::span<const SourceFrame> script = {};
};

struct PushedTask {
  std::string name;
  StackTrace pushed_at;
};

struct Finding {
  FindingKind kind;
  std::string message;
  std::vector<LabelledStack> stacks = {};  // The first gives the place in the summary line.
  std::optional<PushedTask> task = {};     // By default, the one that the thread is working for.
  std::string hint = {};
  std::vector<Field> fields = {};
  bool list_threads = false;  // Whether every other thread's stack is to follow the report.
};

// Prints the finding, unless it is suppressed, or one of its kind with the same stacks has been
// printed. An error ends the process with the status `exitcode`: at once, or with halt_on_error=0
// when the program exits.
void report(const Finding& finding) noexcept;

// The same. Returns false if it is suppressed.
bool report_unless_suppressed(const Finding& finding) noexcept;

// Ends the process as an error does. It skips exit handlers, and takes no lock that another thread
// may hold for good.
[[noreturn]] void halt() noexcept;

// Only prints, and leaves the task out. For explaining a sanitizer's report, which ends with both.
void print_finding(const Finding& finding) noexcept;

// Has `hook` called before an error ends the process. A fuzz target saves its input this way.
void call_before_halting(void (*hook)());

}  // namespace tensan::internal
