// Takes the library's locks around fork() in their order of rank, so that a child inherits none of
// them held. pthread_atfork alone would order them by accident of linking.
#pragma once

#include "tensan/base/sync/fork_gate.h"
#include "tensan/base/sync/mutex.h"

namespace tensan::internal {

struct ForkHooks {
  void (*prepare)() = nullptr;
  void (*parent)() = nullptr;
  void (*child)() = nullptr;
};

// Define one at namespace scope, beside the state that it protects. Each rank can have one.
class ForkRegistration {
 public:
  ForkRegistration(LockRank rank, ForkHooks hooks) noexcept;
};

// Holds `kMutex` across every fork.
template <Mutex& kMutex>
ForkRegistration lock_across_fork() noexcept {
  constexpr auto kUnlock = [] { kMutex.unlock_after_fork(); };
  return {kMutex.rank(),
          {.prepare = [] { kMutex.lock_for_fork(); }, .parent = kUnlock, .child = kUnlock}};
}

// Keeps `kGate` closed across every fork.
template <ForkGate& kGate>
ForkRegistration close_across_fork() noexcept {
  return {kGate.rank(),
          {.prepare = [] { kGate.close(); },
           .parent = [] { kGate.open(); },
           .child = [] { kGate.open_in_child(); }}};
}

// True in a forked child that TSan has stopped checking, because other threads were alive at the
// fork. TSan ends such a process if it starts a thread.
bool tsan_lost_this_child();

}  // namespace tensan::internal
