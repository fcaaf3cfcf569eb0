#pragma once

#include <csignal>

namespace tensan::internal {

// Interrupts this thread if it is stuck. It is async-signal-safe, and meant for a dying process: it
// takes over a signal and frees nothing.
class StepTimer {
 public:
  // QEMU cannot deliver the highest real-time signals.
  static int signal() noexcept { return SIGRTMAX - 4; }

  explicit StepTimer(void (*on_timeout)(int, siginfo_t*, void*)) noexcept;

  // Each call replaces the timer that the same function set before. 0 seconds cancels it.
  void interrupt_after(double seconds) const noexcept;
  void kill_after(double seconds) const noexcept;  // Works even if signals are blocked.

 private:
  int interrupter_;
  int killer_;
};

}  // namespace tensan::internal
