#include "tensan/base/sync/fork.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <ranges>
#include <span>

#include "tensan/base/assert.h"
#include "tensan/base/sys.h"

namespace tensan::internal {
namespace {

// Held from prepare until after the fork: glibc runs the handlers of two forks concurrently.
constinit Mutex fork_mutex(LockRank::kForkHandlers);

std::span<ForkHooks> hooks_by_rank() {
  fork_mutex.assert_held();
  constinit static std::array<ForkHooks, kLockRankCount> hooks;
  return hooks;
}

void prepare_for_fork() {
  fork_mutex.lock_for_fork();
  for (const ForkHooks& hooks : hooks_by_rank()) {
    if (hooks.prepare != nullptr) hooks.prepare();
  }
}

template <void (*ForkHooks::*kSide)()>
void finish_fork() {
  for (const ForkHooks& hooks : std::views::reverse(hooks_by_rank())) {
    if (hooks.*kSide != nullptr) (hooks.*kSide)();
  }
  fork_mutex.unlock_after_fork();
}

constinit std::atomic<bool> lost_by_tsan{false};

// TSan's own fork handler has run by now, and has restarted TSan's background thread only if TSan
// still checks this child. So a single thread means that it does not. /proc/self/task has one link
// for each thread, plus two.
void ask_whether_tsan_follows() {
  struct stat tasks;
  lost_by_tsan.store(kTsan && sys::stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3,
                     std::memory_order_relaxed);
}

const ForkRegistration kTsanRegistration(LockRank::kLast, {.child = ask_whether_tsan_follows});

}  // namespace

ForkRegistration::ForkRegistration(LockRank rank, ForkHooks hooks) noexcept {
  [[maybe_unused]] static const int kInstalled = pthread_atfork(
      prepare_for_fork, finish_fork<&ForkHooks::parent>, finish_fork<&ForkHooks::child>);
  const MutexLock lock(fork_mutex);
  ForkHooks& registered = hooks_by_rank()[static_cast<size_t>(rank)];
  TENSAN_DCHECK(registered.child == nullptr);
  registered = hooks;
}

bool tsan_lost_this_child() { return lost_by_tsan.load(std::memory_order_relaxed); }

}  // namespace tensan::internal
