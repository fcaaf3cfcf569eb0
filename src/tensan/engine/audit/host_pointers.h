#pragma once

#include <cstdint>
#include <map>
#include <thread>
#include <vector>

#include "tensan/diag/report.h"
#include "tensan/engine/audit/pending_tasks.h"

namespace tensan::internal {

// Finds the missing waits that cause no page fault, from the pointers that the host (any thread
// outside the engine) takes while a conflicting task is pending. Taking a pointer is not itself
// a fault, since it may be meant for a later task. So each is recorded, and judged once there
// is more evidence.
class HostPointers {
 public:
  enum class Evidence : uint8_t {
    kSystemCall,    // The pages are closed, and a system call has failed with EFAULT.
    kChangedBytes,  // Tasks only read the memory, yet it has changed.
    kNoLaterTask,   // Nothing protects the memory, and no later task declares it.
    // An asynchronous task holds the variable, and this thread never gets its Completion.
    kNotTheWorker,
  };

  void taken(VarAudit& var, const PendingTask& pending, Evidence evidence);

  // Later events that provide the evidence. Each may add to the findings.
  void system_call_failed();
  void task_pushed(const VarAudit& var);
  void waited_for_or_deleted(const VarAudit& var);
  void wait_begins();
  void waited_for_all();
  void completion_used(const VarAudit& var, const TaskAudit& task);

  std::vector<Finding> take_findings();

 private:
  struct Pointer {
    Evidence evidence;
    std::thread::id thread;
    size_t checksum;
    StackTrace trace;
    PendingTask pending;
    bool task_writes;
  };
  using Pointers = std::map<const VarAudit*, Pointer>;

  void judge(Pointers::iterator place, bool is_for_a_task);
  void blame(const VarAudit& var, const Pointer& pointer);

  Pointers pointers_;  // Only the first pointer taken to each variable.
  std::vector<Finding> findings_;
};

}  // namespace tensan::internal
