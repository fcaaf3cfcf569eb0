// A finding is a fault in the program, as opposed to bad input. Every detector reports through
// here.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensan/diag/stack_trace.h"

namespace tensan::internal {

enum class Severity : uint8_t { kWarning, kError };

struct FindingKind {
  std::string_view name;
  Severity severity;
};

inline constexpr FindingKind kBlasShortArray = {"blas-short-array", Severity::kError};
inline constexpr FindingKind kHang = {"hang", Severity::kError};
inline constexpr FindingKind kLostError = {"lost-error", Severity::kWarning};
inline constexpr FindingKind kUndeclaredRead = {"undeclared-read", Severity::kError};
inline constexpr FindingKind kUndeclaredWrite = {"undeclared-write", Severity::kError};
inline constexpr FindingKind kWaitInTask = {"wait-in-task", Severity::kError};
inline constexpr FindingKind kWorkspaceOverflow = {"workspace-overflow", Severity::kError};
inline constexpr FindingKind kWrongResult = {"wrong-result", Severity::kError};

struct LabelledStack {
  std::string label;  // Such as "allocated here"; empty for the place of the fault itself.
  StackTrace trace;
};

struct Finding {
  FindingKind kind;
  std::string message;
  std::vector<LabelledStack> stacks = {};  // The first gives the place in the summary line.
  std::string hint = {};
};

// The finding in the shape of a sanitizer report.
std::string format_finding(const Finding& finding);

// Writes the finding to standard error, and does no more.
void print_finding(const Finding& finding);

// Prints the finding. An error ends the process with the status `exitcode`: at once, or with
// halt_on_error=0 when the program exits.
void report(const Finding& finding);

// Has `hook` called before an error ends the process. A fuzz target saves its input this way.
void call_before_halting(void (*hook)());

}  // namespace tensan::internal
