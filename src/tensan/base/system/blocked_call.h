// The system call that a thread is asleep in, as /proc shows it. All of this is async-signal-safe.
#pragma once

#include <sys/types.h>
#include <ucontext.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tensan::internal {

struct BlockedCall {
  // `line` is the text of a thread's `syscall` file. Gives nothing if the thread is not in a call.
  static std::optional<BlockedCall> parse(std::string_view line);

  // `process` is 0 for this one, or any that this one is allowed to trace.
  static std::optional<BlockedCall> of(pid_t thread, pid_t process = 0);

  // Whether a signal with this context interrupted this call, and not some later code.
  bool was_interrupted_at(const ucontext_t& context) const;

  bool is_futex_wait() const;

  // These describe a futex wait.
  uintptr_t futex() const { return arguments[0]; }
  bool has_timeout() const { return arguments[3] != 0; }
  bool is_private() const;   // If not, the futex may still be in memory that is not shared.
  bool is_for_lock() const;  // As glibc waits for a mutex, or for one of its internal locks.

  bool operator==(const BlockedCall&) const = default;

  long number = 0;
  std::array<uintptr_t, 6> arguments = {};
  uintptr_t stack_pointer = 0;
  uintptr_t instruction_pointer = 0;
};

}  // namespace tensan::internal
