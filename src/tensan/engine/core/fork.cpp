// A fork has two steps on either side of it.
//
// First each engine is paused: its running tasks finish and its workers are joined. Queued tasks
// stay queued, in both processes. No lock is held meanwhile, because those tasks may need any of
// them, and may even fork. Then the library's locks are taken (base/sync/fork.h).
//
// A fork from inside a task cannot wait for the tasks, so it takes the second step only.

#include "tensan/engine/core/fork.h"

#include <pthread.h>

#include <atomic>
#include <vector>

#include "tensan/base/sync/fork.h"
#include "tensan/engine/core/core.h"
#include "tensan/engine/threads/openmp.h"

namespace tensan::internal {
namespace {

using Cores = std::vector<std::shared_ptr<Core>>;

constinit Mutex registry_mutex(LockRank::kEngineRegistry);
constinit thread_local Cores* paused_here = nullptr;

// The list is never destroyed, since a fork may come from an exit handler.
union Registry {
  constexpr Registry() : cores() {}
  ~Registry() {}  // NOLINT(modernize-use-equals-default): a union's default one is deleted.
  Cores cores;
};
constinit Registry the_registry TENSAN_GUARDED_BY(registry_mutex);

Cores& registry() TENSAN_REQUIRES(registry_mutex) {
  registry_mutex.assert_held();
  return the_registry.cores;
}

template <void (Core::*kStep)()>
void for_each_core() {
  registry_mutex.assert_held();
  for (const auto& core : registry()) ((*core).*kStep)();
}

// Does its work once in a fork, even if it was installed twice.
void pause_engines() {
  if (!this_thread.is_working() && paused_here == nullptr) {
    {
      const MutexLock lock(registry_mutex);
      paused_here = new Cores(registry());
    }
    for (const auto& core : *paused_here) core->pause();
  }
  release_openmp_team();
}

void resume_engines() {
  const std::unique_ptr<Cores> paused(std::exchange(paused_here, nullptr));
  if (!paused) return;
  for (const auto& core : *paused) core->resume();
}

void forget_paused_engines() { delete std::exchange(paused_here, nullptr); }

void lock_engines() {
  registry_mutex.lock_for_fork();
  for_each_core<&Core::lock_for_fork>();
}

void unlock_engines() {
  for_each_core<&Core::unlock_after_fork>();
  registry_mutex.unlock_after_fork();
}

void reset_engines() {
  for_each_core<&Core::reset_in_child>();
  unlock_engines();
}

const ForkRegistration kEnginesRegistration(LockRank::kEngineRegistry, {.prepare = lock_engines,
                                                                        .parent = unlock_engines,
                                                                        .child = reset_engines});

// Prepare handlers run in reverse order of registration, so OpenMP is started first. Our handler
// must run before libomp's, which takes locks that a running task may need in order to finish.
void install_handlers() {
  initialize_openmp();
  pthread_atfork(pause_engines, resume_engines, forget_paused_engines);
}

}  // namespace

void register_for_fork(std::shared_ptr<Core> core) {
  // No thread waits for another's installation, since in a forked child that would never end. Under
  // TSan, even pthread_once would wait.
  constinit static std::atomic<bool> is_installed{false};
  if (!is_installed) {
    install_handlers();
    is_installed = true;
  }
  const MutexLock lock(registry_mutex);
  registry().push_back(std::move(core));
}

void unregister_for_fork(const std::shared_ptr<Core>& core) noexcept {
  const MutexLock lock(registry_mutex);
  std::erase(registry(), core);
}

}  // namespace tensan::internal
