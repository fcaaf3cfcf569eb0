#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "tensan/base/system/clock.h"

namespace tensan::internal {

// The lock for code that may run in a signal handler, where a Mutex cannot be used. It knows its
// holder, so a handler can tell that it has interrupted that thread. A forked child finds it free.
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
  std::atomic<uint64_t> owner_{0};  // The process ID in the high half, the thread ID in the low.
};

}  // namespace tensan::internal
