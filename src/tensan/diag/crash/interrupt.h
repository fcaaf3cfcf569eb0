// Runs a function on other threads, from a signal handler. All of it is async-signal-safe.
#pragma once

#include <sys/types.h>
#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <optional>

#include "tensan/base/descriptor.h"
#include "tensan/base/system/blocked_call.h"
#include "tensan/base/system/clock.h"

namespace tensan::internal {

// The IDs of a process's threads.
class ThreadLister {
 public:
  explicit ThreadLister(pid_t process = 0) noexcept;  // 0 is this process.

  // 0 at the end.
  pid_t next() noexcept;

 private:
  const Descriptor fd_;
  alignas(8) std::array<char, 1024> entries_;
  size_t size_ = 0;
  size_t offset_ = 0;
};

// Whether the thread would run a handler for SIGURG now. A `process` of 0 is this one.
bool can_be_interrupted(pid_t thread, pid_t process = 0) noexcept;

// For the end of a handler that the program must not notice, and that runs with signals blocked.
// Undoes the EINTR that its signal caused, unless another signal is about to cause one anyway.
// `call` is what the thread was last seen in, if that is known.
void resume_after_signal(ucontext_t& context, const std::optional<BlockedCall>& call) noexcept;

// Handles SIGURG while it exists. That signal is ignored by default, so a late one does no harm.
// Only one may exist at a time.
class Interrupter {
 public:
  using Function = void (*)(const ucontext_t& context);

  explicit Interrupter(Function function) noexcept;
  Interrupter(const Interrupter&) = delete;
  Interrupter& operator=(const Interrupter&) = delete;
  ~Interrupter();

  // Runs the function on `thread`, which then goes back into any system call that it was in.
  // Returns whether the function finished. It cannot if the thread blocks the signal or has ended.
  // If it starts but misses the deadline, later calls fail until it finishes.
  bool run_on(pid_t thread, const Deadline& deadline) noexcept;
};

}  // namespace tensan::internal
