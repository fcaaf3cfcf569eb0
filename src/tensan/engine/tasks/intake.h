#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "tensan/base/sync/atomic.h"
#include "tensan/base/sync/mutex.h"
#include "tensan/engine/engine.h"
#include "tensan/engine/tasks/task.h"

namespace tensan::internal {

// The pushing side of the engine. It checks variables, fixes the push order, and collects tasks
// for the Core to take in batches, so that a pusher and a worker seldom touch the same memory.
class alignas(kCacheLineBytes) Intake {
 public:
  // Finished tasks on their way back for reuse.
  struct FreeList {
    void push(Task& task) noexcept;
    void take_all(FreeList& other) noexcept;
    void delete_beyond(size_t keep) noexcept;

    Task* first = nullptr;
    Task* last = nullptr;
    size_t size = 0;
  };

  // Who is pushing.
  struct PushContext {
    const Task* parent;  // Null outside a task.
    void* site = nullptr;
    std::unique_ptr<StackTrace> trace = {};
    std::shared_ptr<TaskAudit> audit = {};
  };

  struct Receipt {
    Task* task;         // May be reused at any moment unless the caller holds the Core's lock.
    uint64_t sequence;  // Counts from 1.
  };

  Intake() = default;
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;
  ~Intake();

  Var new_var(VarSpec spec, std::shared_ptr<VarAudit> audit);

  // Null if the variable is not valid.
  std::shared_ptr<VarAudit> audit_of(Var var);

  // Frees the slot of a variable whose deletion has finished.
  void release(VarState& var) noexcept;

  // Variables whose deletion could not be queued for lack of memory.
  struct Deletions {
    VarState* first = nullptr;
  };
  void put_off_deletion(Var var, Function<>& on_delete) noexcept;
  Deletions take_deletions() noexcept;
  Var pop_deletion(Deletions& deletions, Function<>& on_delete) noexcept;

  // Takes `body`, or throws and changes nothing.
  Receipt add(TaskKind kind, const TaskSpec& spec, Function<>& body, PushContext&& origin);

  bool has_tasks() const noexcept { return has_tasks_.load(); }

  // Swaps the collected tasks into the empty `batch`, and takes `finished` for reuse.
  void exchange(std::vector<Task*>& batch, FreeList& finished) noexcept;

  Mutex& mutex() { return mutex_; }

 private:
  struct Slot {
    VarState* state;
    uint32_t serial;  // Zero once deleted.
    uint32_t next_free;
    uint64_t last_listed;  // The sequence of the last task that listed it.
  };

  bool is_valid(Var var) const TENSAN_REQUIRES(mutex_) {
    return var.serial_ != 0 && var.slot_ < slots_.size() && slots_[var.slot_].serial == var.serial_;
  }
  void list_accesses(Task& task, const TaskSpec& spec) TENSAN_REQUIRES(mutex_);

  Mutex mutex_{LockRank::kIntake};
  std::vector<Task*> collected_ TENSAN_GUARDED_BY(mutex_);
  FreeList free_ TENSAN_GUARDED_BY(mutex_);
  uint64_t sequence_ TENSAN_GUARDED_BY(mutex_) = 0;
  std::vector<Slot> slots_ TENSAN_GUARDED_BY(mutex_);
  uint32_t first_free_slot_ TENSAN_GUARDED_BY(mutex_) = UINT32_MAX;
  std::deque<VarState> states_ TENSAN_GUARDED_BY(mutex_);
  Deletions put_off_ TENSAN_GUARDED_BY(mutex_);

  // Polled by idle workers, so it is written only when it changes.
  alignas(kCacheLineBytes) Atomic<bool> has_tasks_{false};
};

}  // namespace tensan::internal
