// Hooks by which the checker (the library that `tensan run` preloads) adds to the reports made by
// its own copy of diag/. In a program that links tensan, none of them is set.
#pragma once

#include <sys/types.h>

#include "tensan/findings/finding.h"

namespace tensan::internal {

class FoldedStack;
class ScriptStack;
class Writer;
struct Launcher;

// Set once, before any report. Every function must be async-signal-safe.
struct Embedding {
  // If set, the launcher prints the reports and sets the exit status, instead of this process.
  const Launcher* launcher = nullptr;

  // A finding that has been printed is printed again once this number has changed.
  uint32_t (*current_step)() = nullptr;

  // Whether the process goes on after this error, whatever halt_on_error says.
  bool (*goes_on_after)(FindingKind) = nullptr;

  // The calling thread's Python frames, and what it is doing, such as a BLAS call.
  void (*read_script_stack)(ScriptStack&) = nullptr;
  void (*describe_activity)(Writer&) = nullptr;

  // Whether the calling thread's crash may be intended, and so is only a warning.
  bool (*may_crash_be_intended)() = nullptr;

  // Reads the stacks of a thread that cannot be interrupted. Returns false if it cannot.
  bool (*read_sleeping_thread)(pid_t thread, FoldedStack& native, ScriptStack& script) = nullptr;

  // Is told the result of a system call that one of our signals, and no other, has interrupted.
  void (*note_interrupted_call)(intptr_t result) = nullptr;

  // Reports any earlier fault that may have caused the calling thread's crash.
  void (*report_earlier_faults)() = nullptr;

  // The hint for a crash at an address that is not a null pointer.
  const char* wild_access_hint = nullptr;

  // The stack that requested the work which this thread is doing, if that is known.
  void (*find_related_stack)(StackView& native, ScriptStack& script) = nullptr;
};

inline constinit Embedding embedding;

}  // namespace tensan::internal
