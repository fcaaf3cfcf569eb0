#pragma once

#include <list>
#include <memory>
#include <set>
#include <vector>

#include "tensan/base/sync/mutex.h"
#include "tensan/engine/audit/caller.h"
#include "tensan/engine/audit/fault_handler.h"
#include "tensan/engine/audit/host_pointers.h"
#include "tensan/engine/audit/page_table.h"
#include "tensan/engine/audit/pending_tasks.h"

namespace tensan::internal {

// One mutex for all MemoryGuards, because a page fault does not say which guard owns the page.
inline constinit Mutex guard_mutex(LockRank::kMemoryGuard);

// Uses page protection to check that a running task accesses only what it declared, and that the
// host (any thread outside the engine) waits before it touches a variable. Use it only while
// hidden from TSan.
//
// Pages are closed (protected) when a task starts and opened only when something else wants them,
// since most variables play no part in most tasks. Between tasks, a variable's pages allow no
// access that conflicts with a pending task. A host thread that touches a closed page faults. If
// there is no such conflict, it waits until no task is running, and then the page is opened.
class MemoryGuard {
 public:
  MemoryGuard();
  MemoryGuard(const MemoryGuard&) = delete;
  MemoryGuard& operator=(const MemoryGuard&) = delete;
  ~MemoryGuard();

  // `creator` is the task that made the variable, if any, and may use it without declaring it.
  void add(const std::shared_ptr<VarAudit>& var, const Task* creator);
  void remove(VarAudit& var);

  // For every task and every wait's marker, in push order.
  void admit(Task& task);

  // Call these around a host thread's call of the engine. end_host_call reports any new findings.
  void begin_host_call();
  void end_host_call();

  // Bracket a task's body. They nest when a task waits.
  void enter(Task& task, Caller* caller);
  void leave(const Task& task);

  // `change` is 1 when a task's completion handle is issued, and -1 when it is used. The task's
  // pages stay open in between, because the work may be done by a system call, which would fail
  // instead of faulting.
  void hold_for_completion(Task& task, int change);

  // `task`, or the host if that is null, has waited for `var`.
  void waited_for(const std::shared_ptr<VarAudit>& var, const Task& marker, const Task* task);
  void waited_for_all(uint64_t last_root);

  // `task`, or the host if that is null, has been given a pointer to the memory of `var`.
  void note_access(const std::shared_ptr<VarAudit>& var, const Task* task);

  void reset_in_child();

 private:
  struct Grant {
    std::shared_ptr<VarAudit> var;
    Permission permission;
  };

  // Memory that the task has a pointer to, and that page protection does not cover. A checksum at
  // the end of the task shows whether the task wrote it.
  struct Watch {
    std::shared_ptr<VarAudit> var;
    size_t checksum;
    StackTrace trace;
  };

  struct RunningTask {
    Permission permission_for(const VarAudit& var) const;
    void grant(const std::shared_ptr<VarAudit>& var, Permission permission);

    const Task* task;
    Caller* caller;  // May be null.
    std::vector<Grant> grants = {};
    std::vector<Watch> watches = {};
  };

  static bool resolve(const PageFault& fault);
  void resolve_for_task(RunningTask& running, VarAudit& var, const PageFault& fault)
      TENSAN_REQUIRES(guard_mutex);
  void resolve_for_outsider(VarAudit& var, const PageFault& fault) TENSAN_REQUIRES(guard_mutex);
  void note_host_access(VarAudit& var) TENSAN_REQUIRES(guard_mutex);
  void await_tasks() TENSAN_REQUIRES(guard_mutex);
  Permission host_permission(VarAudit& var) TENSAN_REQUIRES(guard_mutex);
  void close_pending() TENSAN_REQUIRES(guard_mutex);
  RunningTask* find_running(const Task* task) TENSAN_REQUIRES(guard_mutex);
  RunningTask* task_of_this_thread(const VarAudit& var) TENSAN_REQUIRES(guard_mutex);
  void protect_for_innermost() TENSAN_REQUIRES(guard_mutex);

  PageTable pages_ TENSAN_GUARDED_BY(guard_mutex);
  PendingTasks pending_ TENSAN_GUARDED_BY(guard_mutex);
  HostPointers host_pointers_ TENSAN_GUARDED_BY(guard_mutex);
  std::set<std::shared_ptr<VarAudit>> to_close_
      TENSAN_GUARDED_BY(guard_mutex);  // Their pages may allow the host too much.
  std::list<RunningTask> running_ TENSAN_GUARDED_BY(guard_mutex);  // Innermost last.
  int outsiders_waiting_ TENSAN_GUARDED_BY(guard_mutex) = 0;
  MemoryGuard* next_ TENSAN_GUARDED_BY(guard_mutex) = nullptr;
};

}  // namespace tensan::internal
