#include "tensan/diag/fork.h"

#include <pthread.h>

#include <array>
#include <mutex>
#include <ranges>

namespace tensan::internal {
namespace {

constexpr auto kStageCount = static_cast<size_t>(ForkStage::kCount);

// Held from prepare until after the fork: glibc runs the handlers of two forks concurrently.
constinit std::mutex fork_mutex;
constinit std::array<ForkHooks, kStageCount> stages;

void prepare() {
  fork_mutex.lock();
  for (const ForkHooks& stage : stages) {
    if (stage.prepare != nullptr) stage.prepare();
  }
}

template <void (*ForkHooks::*kSide)()>
void finish() {
  for (const ForkHooks& stage : std::views::reverse(stages)) {
    if (stage.*kSide != nullptr) (stage.*kSide)();
  }
  fork_mutex.unlock();
}

}  // namespace

ForkRegistration::ForkRegistration(ForkStage stage, ForkHooks hooks) noexcept {
  [[maybe_unused]] static const int kInstalled =
      pthread_atfork(prepare, finish<&ForkHooks::parent>, finish<&ForkHooks::child>);
  const std::lock_guard lock(fork_mutex);
  stages[static_cast<size_t>(stage)] = hooks;
}

}  // namespace tensan::internal
