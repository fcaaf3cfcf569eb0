#pragma once

#include <cstdint>

namespace tensan::internal {

// Every Mutex and ForkGate, in locking order: a thread that holds one may take only later ones.
// Checked builds assert that for mutexes, and the fork handlers take all of them in this order.
enum class LockRank : uint8_t {
  kForkHandlers,
  kBlasCalls,
  kEngineRegistry,
  kEngine,
  kIntake,
  kExecutors,
  kMemoryGuard,
  kHistory,
  kPool,
  kBlasRead,
  kWorkspaces,
  kGuardedArrays,
  kLoopFailure,
  kSymbolLookups,
  kSymbolCache,
  kUnwinder,
  kModuleWalks,
  kLast,  // Not a lock. Its fork handler is the first to run in the child.
};

inline constexpr auto kLockRankCount = static_cast<uint8_t>(LockRank::kLast) + 1U;

}  // namespace tensan::internal
