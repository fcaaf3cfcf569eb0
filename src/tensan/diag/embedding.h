// What `tensan run`'s library adds to the reports of its own copy of this folder. In a program that
// links tensan none of it is set.
#pragma once

#include "tensan/findings/finding.h"

namespace tensan::internal {

class ScriptStack;
class Writer;
struct Launcher;

// Set once, before any report. Every function must be async-signal-safe.
struct Embedding {
  // If there is one, it takes the reports and sets the exit status, in place of this process.
  const Launcher* launcher = nullptr;

  // Both concern the calling thread.
  void (*read_script_stack)(ScriptStack&) = nullptr;
  void (*describe_activity)(Writer&) = nullptr;

  // Whether the calling thread's crash may be intended, and so is only a warning.
  bool (*may_crash_be_intended)() = nullptr;

  // Where the work that this thread is doing was asked for, if it is known.
  void (*find_related_stack)(StackView& native, ScriptStack& script) = nullptr;
};

inline constinit Embedding embedding;

}  // namespace tensan::internal
