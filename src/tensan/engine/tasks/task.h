// The engine's records of tasks and variables.
//
// Two locks divide them. A pushing thread fills in a task under the Intake's lock; everything else
// happens under the Core's. Each side's fields have cache lines of their own.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tensan/base/text/text.h"
#include "tensan/diag/stack_trace.h"
#include "tensan/engine/function.h"
#include "tensan/engine/var.h"

namespace tensan::internal {

inline constexpr size_t kCacheLineBytes = 64;

struct Failure;
struct Task;
struct TaskAudit;
struct ThreadContext;
struct VarAudit;
struct VarState;

// One task's use of one variable.
struct Access {
  VarState* var;
  bool writes;
  Task* task;
  Access* next;  // In the variable's queue.
};

struct alignas(kCacheLineBytes) VarState {
  // Accesses that are not granted yet, in push order.
  Access* first_queued = nullptr;
  Access* last_queued = nullptr;
  int readers = 0;  // How many reads have been granted.
  bool has_writer = false;
  std::shared_ptr<Failure> failure;
  uint64_t failed_in_era = 0;

  // Constant while the variable lives.
  VarSpec spec;
  std::shared_ptr<VarAudit> audit;
  uint32_t slot = 0;

  // Used while the deletion is put off for lack of memory. Guarded by the Intake's lock.
  Function<> on_delete;
  VarState* next_put_off = nullptr;
};

// "variable 'name'", or "variable #3" if it has none.
inline std::string describe(const VarState& var) {
  return "variable " +
         (var.spec.name.empty() ? "#" + std::to_string(var.slot) : quote(var.spec.name));
}

enum class TaskKind : uint8_t {
  kPlain,
  kDelete,  // Never skipped; frees its variable's slot.
  kWait,    // Has no body. It marks a waiting thread's place in a variable's queue.
};

enum class TaskState : uint8_t { kBlocked, kReady, kRunning, kAwaitingCompletion, kDone };

struct alignas(kCacheLineBytes) Task {
  std::span<Access> accesses() {
    return {access_count <= few_accesses.size() ? few_accesses.data() : many_accesses.data(),
            access_count};
  }

  // The whole stack with push_traces, and otherwise only the caller of push.
  std::span<void* const> pushed_at() const {
    return push_trace && !push_trace->empty() ? push_trace->frames() : std::span(&push_site, 1);
  }

  // Written by the pushing thread.
  Function<> body;
  Task* next_free = nullptr;
  std::string name;
  void* push_site = nullptr;  // A return address.
  uint64_t sequence = 0;      // Push order.
  uint64_t root = 0;          // The sequence of the outermost task that led to this push.
  int priority = 0;
  TaskKind kind = TaskKind::kPlain;
  uint32_t access_count = 0;
  std::array<Access, 3> few_accesses;
  std::vector<Access> many_accesses;
  std::unique_ptr<StackTrace> push_trace;
  std::shared_ptr<TaskAudit> audit;

  // Written under the Core's lock.
  alignas(kCacheLineBytes) TaskState state = TaskState::kDone;
  bool has_completion = false;  // A Completion for it is outstanding.
  int blockers = 0;             // Accesses not granted yet.
  int pins = 0;                 // Pointers that keep a finished task from being reused.
  Task* older = nullptr;        // Among all unfinished tasks.
  Task* newer = nullptr;
  Task* next_ready = nullptr;
  // For kWait: the waiting thread, or null if it no longer waits.
  const ThreadContext* waiter = nullptr;
  std::shared_ptr<Failure> failure;  // Its own, or the one for which it is skipped.
};

// Prefetches the fields that the pushing thread writes. Pusher and worker take turns with them, so
// they are usually in the other CPU's cache.
inline void prefetch_pushed_fields(const Task& task) {
  const auto* end = reinterpret_cast<const char*>(&task.state);
  for (const auto* line = reinterpret_cast<const char*>(&task); line < end;
       line += kCacheLineBytes) {
    __builtin_prefetch(line, /*for writing*/ 1);
  }
}

}  // namespace tensan::internal
