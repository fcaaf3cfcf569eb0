#include "tensan/diag/system.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cmath>
#include <ctime>
#include <utility>

#include "tensan/diag/writer.h"

namespace tensan::internal {
namespace {

double now_seconds() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + (static_cast<double>(now.tv_nsec) / 1e9);
}

pid_t thread_in_this_process(uint64_t owner) {
  return static_cast<pid_t>(owner >> 32) == getpid() ? static_cast<pid_t>(owner & UINT32_MAX) : 0;
}

}  // namespace

void pause_briefly() noexcept {
  constexpr timespec kPause = {.tv_sec = 0, .tv_nsec = 50'000};
  nanosleep(&kPause, nullptr);
}

Deadline::Deadline(double seconds_from_now) noexcept
    : end_seconds_(now_seconds() + seconds_from_now) {}

int Deadline::milliseconds_left() const noexcept {
  return static_cast<int>(
      std::clamp<double>(std::ceil((end_seconds_ - now_seconds()) * 1e3), 0, INT_MAX));
}

bool is_readable(uintptr_t address) noexcept {
  // The kernel reads the new mask before it rejects the operation, and then changes nothing.
  constexpr int kNoSuchOperation = -1;
  if (address == 0) return false;
  const int saved_errno = errno;
  syscall(SYS_rt_sigprocmask, kNoSuchOperation, address, nullptr, sizeof(uint64_t));
  return std::exchange(errno, saved_errno) != EFAULT;
}

// NOLINTNEXTLINE(bugprone-exception-escape): {fmt} throws only for formats that do not compile.
std::string_view read_thread_file(pid_t thread, const char* file, std::span<char> buffer) noexcept {
  FixedText<64> path;
  path.print("/proc/self/task/{}/{}", thread, file);
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {};
  const ssize_t size = read(fd, buffer.data(), buffer.size());
  close(fd);
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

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
  // Hundreds of threads may be waiting, and must leave the holder some time.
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
