// Catches accesses to protected pages.
#pragma once

#include <cstdint>
#include <optional>

#include "tensan/diag/stack_trace.h"

namespace tensan::internal {

struct PageFault {
  const void* address;
  std::optional<bool> is_write;
  uintptr_t instruction;

  // The stack of the access. Call it only while the fault is being handled.
  StackTrace trace() const;
};

// Handles SIGSEGV for the rest of the process. If `resolve` returns true the access is tried again;
// otherwise the signal goes where it would have gone.
void install_fault_handler(bool (*resolve)(const PageFault&));

// Unblocks SIGSEGV on this thread. A fault would kill the process if the thread blocked it, as
// threads do in a program that blocks every signal for sigwait.
void unblock_faults();

}  // namespace tensan::internal
