#include "tensan/engine/audit/fault_handler.h"

#include <pthread.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>

#include "tensan/diag/tsan.h"

namespace tensan::internal {
namespace {

using Resolve = bool (*)(const PageFault&);

constinit std::atomic<Resolve> resolver{nullptr};
struct sigaction previous_action;

#if defined(__x86_64__)

PageFault decode(const siginfo_t& info, const mcontext_t& machine) {
  constexpr greg_t kWriteBit = 2;
  return {info.si_addr, (machine.gregs[REG_ERR] & kWriteBit) != 0,
          reinterpret_cast<void*>(machine.gregs[REG_RIP])};  // NOLINT(performance-no-int-to-ptr)
}

#elif defined(__aarch64__)

PageFault decode(const siginfo_t& info, const mcontext_t& machine) {
  constexpr uint64_t kWriteBit = 64;
  bool is_write = false;
  for (const unsigned char* next = machine.__reserved;;) {
    const auto* record = reinterpret_cast<const esr_context*>(next);
    if (record->head.magic == ESR_MAGIC) is_write = (record->esr & kWriteBit) != 0;
    if (record->head.magic == ESR_MAGIC || record->head.size == 0) break;
    next += record->head.size;
  }
  return {info.si_addr, is_write, reinterpret_cast<void*>(machine.pc)};
}

#else
#error "Telling a read fault from a write fault is not implemented for this processor."
#endif

void pass_on(int signal, siginfo_t* info, void* context) {
  if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
    previous_action.sa_sigaction(signal, info, context);
  } else if (previous_action.sa_handler != SIG_DFL && previous_action.sa_handler != SIG_IGN) {
    if ((static_cast<unsigned>(previous_action.sa_flags) & SA_RESETHAND) != 0)
      std::signal(signal, SIG_DFL);
    previous_action.sa_handler(signal);
  } else {
    std::signal(signal, SIG_DFL);
    raise(signal);
  }
}

// The signal is synchronous and comes from the program's own access, so the thread is not inside
// the audit. That is what lets `resolve` take the audit's lock.
void handle(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const HiddenFromTsan hidden;
  const PageFault fault = decode(*info, static_cast<const ucontext_t*>(context)->uc_mcontext);
  if (info->si_code != SEGV_ACCERR || !resolver.load()(fault)) pass_on(signal, info, context);
  errno = saved_errno;
}

}  // namespace

StackTrace PageFault::trace() const {
  const StackTrace whole = StackTrace::capture();
  const auto distance = [&](const void* frame) {
    return reinterpret_cast<intptr_t>(frame) - reinterpret_cast<intptr_t>(instruction);
  };
  auto callers = std::ranges::find_if(
      whole.frames(), [&](void* frame) { return distance(frame) == 0 || distance(frame) == -1; });
  if (callers != whole.frames().end()) ++callers;

  // Frames are return addresses, which point just past their instruction's first byte or further.
  std::array<void*, StackTrace::kMaxFrames + 1> frames = {static_cast<char*>(instruction) + 1};
  return StackTrace({frames.begin(), std::copy(callers, whole.frames().end(), frames.begin() + 1)});
}

void install_fault_handler(Resolve resolve) {
  Resolve none = nullptr;
  resolver.compare_exchange_strong(none, resolve);
  constinit static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    struct sigaction action = {};
    action.sa_sigaction = handle;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    sigaction(SIGSEGV, &action, &previous_action);
  });
}

}  // namespace tensan::internal
