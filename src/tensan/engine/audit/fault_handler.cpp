#include "tensan/engine/audit/fault_handler.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "tensan/base/arch/context.h"
#include "tensan/diag/crash/fatal_signals.h"

namespace tensan::internal {
namespace {

constinit std::atomic<bool (*)(const PageFault&)> resolver{nullptr};

// The signal is synchronous and comes from the program's own access, so the thread is not inside
// the audit. That is what lets the resolver take the audit's lock.
bool handle(const SignalEvent& event) {
  const PageFault fault = {event.info->si_addr, fault_is_write(*event.context),
                           instruction_pointer(*event.context)};
  // Do not handle an attempt to execute a variable's bytes: it would fault again whatever we allow.
  const bool runs_data = reinterpret_cast<uintptr_t>(fault.address) == fault.instruction;
  return event.info->si_code == SEGV_ACCERR && !runs_data && resolver.load()(fault);
}

}  // namespace

StackTrace PageFault::trace() const {
  const StackTrace whole = StackTrace::capture();
  auto callers = std::ranges::find_if(whole.frames(), [&](void* frame) {
    const auto pc = reinterpret_cast<uintptr_t>(frame);
    return pc == instruction || pc == instruction - 1;
  });
  if (callers != whole.frames().end()) ++callers;
  std::array<void*, StackTrace::kMaxFrames + 1> frames = {as_return_address(instruction)};
  return StackTrace({frames.begin(), std::copy(callers, whole.frames().end(), frames.begin() + 1)});
}

void install_fault_handler(bool (*resolve)(const PageFault&)) {
  resolver.store(resolve);
  resolve_faults_with(handle);
}

void unblock_faults() {
  sigset_t faults;
  sigemptyset(&faults);
  sigaddset(&faults, SIGSEGV);
  pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);
}

}  // namespace tensan::internal
