// Takes the library's locks around fork() in one fixed order, so that a child inherits none of
// them held. pthread_atfork alone would order them by accident of linking.
#pragma once

#include <cstdint>

namespace tensan::internal {

// In locking order: code inside one stage may enter later stages, never earlier ones.
enum class ForkStage : uint8_t {
  kBlas,
  kEngines,
  kAudit,
  kStorage,
  kWorkspaces,
  kSymbols,
  kUnwinder,
  kThreads,
  kCount
};

struct ForkHooks {
  void (*prepare)() = nullptr;
  void (*parent)() = nullptr;
  void (*child)() = nullptr;
};

// Define one at namespace scope beside the state that it protects.
class ForkRegistration {
 public:
  ForkRegistration(ForkStage stage, ForkHooks hooks) noexcept;
};

// Holds `kMutex` across every fork.
template <auto& kMutex>
ForkRegistration lock_across_fork(ForkStage stage) noexcept {
  constexpr auto kUnlock = [] { kMutex.unlock(); };
  return {stage, {.prepare = [] { kMutex.lock(); }, .parent = kUnlock, .child = kUnlock}};
}

}  // namespace tensan::internal
