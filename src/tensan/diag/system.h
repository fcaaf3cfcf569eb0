// Small services of the kernel. All are async-signal-safe.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <span>
#include <string_view>

// sigaction, under a name that the sanitizers do not intercept.
extern "C" int __sigaction(  // NOLINT(readability-identifier-naming)
    int signal, const struct sigaction* action, struct sigaction* old_action) noexcept;

namespace tensan::internal {

void pause_briefly() noexcept;

class Deadline {
 public:
  explicit Deadline(double seconds_from_now) noexcept;

  // Rounded up; 0 once it has passed.
  int milliseconds_left() const noexcept;
  bool passed() const noexcept { return milliseconds_left() == 0; }

 private:
  double end_seconds_;
};

// Whether 8 bytes at `address` can be read without a fault.
bool is_readable(uintptr_t address) noexcept;

// The start of /proc/self/task/<thread>/<file>, or nothing.
std::string_view read_thread_file(pid_t thread, const char* file, std::span<char> buffer) noexcept;

// A lock for code that may run in a signal handler. A forked child finds it free.
class OwnerLock {
 public:
  enum class Claim : uint8_t { kTaken, kHeldByThisThread, kHeldByAnother };

  Claim try_claim() noexcept;

  // Waits for another thread to release it. Returns whether this call took it.
  bool claim(const Deadline& deadline) noexcept;

  void release() noexcept { owner_.store(0, std::memory_order_release); }

  // The holder's thread ID, or 0.
  pid_t holder() const noexcept;

 private:
  std::atomic<uint64_t> owner_{0};  // The process ID above the thread ID.
};

}  // namespace tensan::internal
