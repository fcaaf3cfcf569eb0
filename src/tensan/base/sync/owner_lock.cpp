#include "tensan/base/sync/owner_lock.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>

namespace tensan::internal {
namespace {

pid_t thread_in_this_process(uint64_t owner) {
  return static_cast<pid_t>(owner >> 32) == getpid() ? static_cast<pid_t>(owner & UINT32_MAX) : 0;
}

}  // namespace

OwnerLock::Claim OwnerLock::try_claim() noexcept {
  const uint64_t self = (static_cast<uint64_t>(getpid()) << 32) | static_cast<uint64_t>(gettid());
  uint64_t owner = owner_.load(std::memory_order_relaxed);
  if (owner == self) return Claim::kHeldByThisThread;
  const bool taken = thread_in_this_process(owner) == 0 &&
                     owner_.compare_exchange_strong(owner, self, std::memory_order_acquire);
  return taken ? Claim::kTaken : Claim::kHeldByAnother;
}

bool OwnerLock::claim(const Deadline& deadline) noexcept {
  Claim result = try_claim();
  // Back off exponentially: hundreds of threads may be polling, and must leave the holder some CPU.
  constexpr long kLongestPauseNs = 20'000'000;
  timespec pause = {.tv_sec = 0, .tv_nsec = 50'000};
  for (; result == Claim::kHeldByAnother && !deadline.passed(); result = try_claim()) {
    nanosleep(&pause, nullptr);
    pause.tv_nsec = std::min(2 * pause.tv_nsec, kLongestPauseNs);
  }
  return result == Claim::kTaken;
}

pid_t OwnerLock::holder() const noexcept {
  return thread_in_this_process(owner_.load(std::memory_order_relaxed));
}

}  // namespace tensan::internal
