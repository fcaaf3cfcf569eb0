#pragma once

#include <memory>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/diag/options.h"
#include "tensan/engine/audit/executors.h"
#include "tensan/engine/audit/memory_guard.h"

namespace tensan::internal {

struct TaskFrame;

// The checks that the `audit` scheduler adds to `naive`. Use it only while hidden from TSan.
//
// The MemoryGuard checks the memory that variables carry. For all other memory there is TSan, which
// is shown exactly the order that the program asked for: from a push to its task, along declared
// dependencies, and from tasks to the waits for them.
class Auditor {
 public:
  explicit Auditor(const Options& options);

  // Here and below, `task` is the calling task, or null outside any task.
  std::shared_ptr<VarAudit> var_created(const VarSpec& spec, const Task* task);

  // Call it on the pushing thread.
  static std::shared_ptr<TaskAudit> task_pushed(const Task* parent);

  // Runs the task of `frame` on an executor.
  std::shared_ptr<Failure> execute(const TaskFrame& frame, bool skip);

  void completion_issued(Task& task) { guard_.hold_for_completion(task, 1); }
  void completion_used(Task& task);

  // Records that the calling thread has held the task's Completion.
  static void completion_handled(Task& task);

  void waited_for(const std::shared_ptr<VarAudit>& var, const Task& marker, const Task* task);
  void waited_for_all(uint64_t last_root);

  MemoryGuard& guard() { return guard_; }
  Executors& executors() { return executors_; }

 private:
  std::shared_ptr<Failure> run_on_executor(const TaskFrame& frame, bool skip, Turn turn,
                                           Caller* caller);
  void publish_effects(Task& task) const;

  const TsanAudit hiding_;
  MemoryGuard guard_;
  Executors executors_;
  alignas(8) char all_tasks_token_ = 0;
};

// The scope of one call of the engine, outside the Core's lock. It does nothing without an auditor.
class AuditedCall {
 public:
  explicit AuditedCall(Auditor* auditor) : auditor_(auditor) {
    if (auditor_ != nullptr) auditor_->guard().begin_host_call();
  }
  AuditedCall(const AuditedCall&) = delete;
  AuditedCall& operator=(const AuditedCall&) = delete;
  ~AuditedCall() {
    if (auditor_ != nullptr) auditor_->guard().end_host_call();
  }

 private:
  Auditor* const auditor_;
};

}  // namespace tensan::internal
