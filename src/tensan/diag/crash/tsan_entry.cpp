// Nothing here may be instrumented, or call what TSan intercepts.

#include "tensan/diag/crash/tsan_entry.h"

#include "tensan/base/build.h"
#include "tensan/base/sys.h"

#if TENSAN_TSAN

#include <sanitizer/tsan_interface.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>

#include "tensan/base/arch/context.h"
#include "tensan/base/sanitizers/tsan.h"

extern "C" void __tsan_func_entry(void* caller);
extern "C" void __tsan_func_exit();

namespace tensan::internal {
namespace {

constinit thread_local const SignalEvent* stuck_event = nullptr;
constinit thread_local const struct sigaction* stuck_earlier = nullptr;

TENSAN_UNINSTRUMENTED void give_up(int /*signal*/) {
  if (stuck_event == nullptr) return;
  // Ends the process on the timer's second expiry: TSan's own handler can be stuck on
  // the same lock.
  die_if_signal_chosen();
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  static constexpr char kNote[] = "tensan: a fatal signal arrived while TSan held its own lock\n";
  TENSAN_SYSCALL(write, STDERR_FILENO, kNote, sizeof kNote - 1);
  choose_final_signal(stuck_event->signal);
  if ((stuck_earlier->sa_flags & SA_SIGINFO) != 0 && stuck_earlier->sa_sigaction != nullptr) {
    stuck_earlier->sa_sigaction(stuck_event->signal, stuck_event->info, stuck_event->context);
  }
  die_by(stuck_event->signal);
}

// The only way to learn whether this thread holds TSan's lock is to try for it, with a timer.
TENSAN_UNINSTRUMENTED void try_tsan_lock() {
  static constexpr struct sigaction kOnTimeout = {.__sigaction_handler = {give_up},
                                                  .sa_mask = {},
                                                  .sa_flags = SA_ONSTACK | SA_NODEFER,
                                                  .sa_restorer = nullptr};
  static constexpr itimerspec kPatience = {.it_interval = {8, 0}, .it_value = {2, 0}};
  sigevent timeout;  // Zeroing it would call memset.
  timeout.sigev_notify = SIGEV_THREAD_ID;
  timeout.sigev_signo = SIGRTMAX - 5;  // Next to StepTimer::signal().
  timeout.sigev_value.sival_ptr = nullptr;
  timeout._sigev_un._tid = gettid();
  int timer = -1;
  if (TENSAN_SYSCALL(timer_create, CLOCK_MONOTONIC, &timeout, &timer) != 0) return;
  __sigaction(timeout.sigev_signo, &kOnTimeout, nullptr);
  const uint64_t only_timeout = uint64_t{1} << (timeout.sigev_signo - 1);
  TENSAN_SYSCALL(rt_sigprocmask, SIG_UNBLOCK, &only_timeout, nullptr, sizeof only_timeout);
  TENSAN_SYSCALL(timer_settime, timer, 0, &kPatience, nullptr);

  __tsan_func_entry(nullptr);
  __tsan_func_exit();
  __tsan_release(&timer);

  TENSAN_SYSCALL(timer_delete, timer);
}

}  // namespace

TENSAN_UNINSTRUMENTED void make_tsan_usable(const SignalEvent& event,
                                            const struct sigaction& earlier) {
  constexpr uintptr_t kNearBytes = uintptr_t{1} << 16;
  if (is_tsan_out_of_frames(instruction_pointer(*event.context))) free_tsan_frames();

  // Skip the test for what looks like one of the audit's page faults. Those are frequent, and never
  // near the stack.
  const auto address = reinterpret_cast<uintptr_t>(event.info->si_addr);
  const uintptr_t sp = stack_pointer(*event.context);
  const bool near_stack = (address > sp ? address - sp : sp - address) < kNearBytes;
  if (event.signal == SIGSEGV && event.info->si_code == SEGV_ACCERR && !near_stack) return;

  stuck_event = &event;
  stuck_earlier = &earlier;
  try_tsan_lock();
  stuck_event = nullptr;
}

}  // namespace tensan::internal

#else

void tensan::internal::make_tsan_usable(const SignalEvent& /*event*/,
                                        const struct sigaction& /*earlier*/) {}

#endif
