#include "tensan/diag/crash/step_timer.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>
#include <ctime>

#include "tensan/base/sys.h"

namespace tensan::internal {
namespace {

// Returns a negative number on failure. glibc's wrapper is not async-signal-safe in every version.
int make_timer(int signal) {
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = signal;
  event._sigev_un._tid = gettid();
  int timer = -1;
  return TENSAN_SYSCALL(timer_create, CLOCK_MONOTONIC, &event, &timer) == 0 ? timer : -1;
}

bool set_timer(int timer, double seconds) {
  itimerspec time = {};
  time.it_value.tv_sec = static_cast<time_t>(seconds);
  time.it_value.tv_nsec = static_cast<long>((seconds - std::floor(seconds)) * 1e9);
  return timer >= 0 && TENSAN_SYSCALL(timer_settime, timer, 0, &time, nullptr) == 0;
}

}  // namespace

StepTimer::StepTimer(void (*on_timeout)(int, siginfo_t*, void*)) noexcept
    : interrupter_(make_timer(signal())), killer_(make_timer(SIGKILL)) {
  struct sigaction action = {};
  action.sa_sigaction = on_timeout;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  // Bypasses TSan's wrapper, which would defer the signal.
  __sigaction(signal(), &action, nullptr);
}

void StepTimer::interrupt_after(double seconds) const noexcept { set_timer(interrupter_, seconds); }

void StepTimer::kill_after(double seconds) const noexcept {
  if (set_timer(killer_, seconds)) return;
  constexpr struct sigaction kDefault = {};
  __sigaction(SIGALRM, &kDefault, nullptr);
  alarm(static_cast<unsigned>(std::ceil(seconds)));
}

}  // namespace tensan::internal
