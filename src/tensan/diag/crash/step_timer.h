#pragma once

#include <csignal>

namespace tensan::internal {

// Interrupts this thread if it is stuck. It is async-signal-safe, and meant for a dying process: it
// takes over a signal and frees nothing.
class StepTimer {
 public:
  static int signal() noexcept { return SIGRTMAX - 4; }  // QEMU cannot deliver the highest.

  explicit StepTimer(void (*on_timeout)(int, siginfo_t*, void*)) noexcept;

  // Each replaces its last call, and 0 seconds cancels that.
  void interrupt_after(double seconds) const noexcept;
  void kill_after(double seconds) const noexcept;  // Works even if signals are blocked.

 private:
  int interrupter_;
  int killer_;
};

}  // namespace tensan::internal
