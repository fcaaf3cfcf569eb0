// Runs a function on other threads, from a signal handler. All of it is async-signal-safe.
#pragma once

#include <sys/types.h>
#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstddef>

#include "tensan/base/descriptor.h"
#include "tensan/base/system/clock.h"

namespace tensan::internal {

// The IDs of the process's threads.
class ThreadLister {
 public:
  ThreadLister() noexcept;

  // 0 at the end.
  pid_t next() noexcept;

 private:
  const Descriptor fd_;
  alignas(8) std::array<char, 1024> entries_;
  size_t size_ = 0;
  size_t offset_ = 0;
};

// Handles SIGURG while it exists. That signal is ignored by default, so a late one does no harm.
// Only one may exist at a time.
class Interrupter {
 public:
  using Function = void (*)(const ucontext_t& context);

  explicit Interrupter(Function function) noexcept;
  Interrupter(const Interrupter&) = delete;
  Interrupter& operator=(const Interrupter&) = delete;
  ~Interrupter();

  // Runs the function on `thread`, and returns whether it finished. It cannot if the thread
  // blocks the signal or has ended. If it starts but misses the deadline, later calls fail
  // until it finishes.
  bool run_on(pid_t thread, const Deadline& deadline) noexcept;
};

}  // namespace tensan::internal
