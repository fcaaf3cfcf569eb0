#include "tensan/checker/interpose/runtime/careful_reads.h"

#include <csignal>

#include "tensan/base/arch/context.h"
#include "tensan/base/memory.h"
#include "tensan/base/sys.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/checker/interpose/runtime/stack_walk.h"

namespace tensan::checker {

bool can_recover_from_reads() {
  uint64_t blocked = 0;
  TENSAN_SYSCALL(rt_sigprocmask, SIG_BLOCK, nullptr, &blocked, sizeof blocked);
  return handles_faults && (blocked & (uint64_t{1} << (SIGSEGV - 1))) == 0;
}

void recover_from_read(const ucontext_t& context) {
  if (read_recovery == nullptr) return;
  // The fault is the program's if one of its signal handlers has interrupted the read, or has
  // jumped out of it.
  constexpr uintptr_t kMostDepthBytes = 8192;
  const uintptr_t began_at = internal::address_of(read_recovery);
  const uintptr_t faulted_at = internal::stack_pointer(context);
  int signals = 0;
  walk_stack([&](const WalkedFrame& frame) {
    if (frame.was_interrupted) ++signals;
    return signals == 0 || frame.stack_pointer <= began_at;
  });
  if (signals > 1 || faulted_at > began_at || began_at - faulted_at > kMostDepthBytes) return;
  TENSAN_SYSCALL(rt_sigprocmask, SIG_SETMASK, &context.uc_sigmask, nullptr, sizeof(uint64_t));
  reinterpret_cast<void (*)(jmp_buf, int)>(next_definition(place_in_next("_longjmp")))(
      *read_recovery, 1);
}

}  // namespace tensan::checker
