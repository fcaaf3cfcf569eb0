#pragma once

#include <cstdint>
#include <map>
#include <thread>
#include <vector>

#include "tensan/diag/report.h"
#include "tensan/engine/audit/pending_tasks.h"

namespace tensan::internal {

// Finds the missing waits that cause no page fault, from the pointers that the host takes while a
// conflicting task is pending. Taking one is no fault in itself: it may be meant for a later task.
// So each is kept, and judged when there is more to go on.
class HostPointers {
 public:
  enum class Evidence : uint8_t {
    kSystemCall,    // The pages are closed, and a system call has failed with EFAULT.
    kChangedBytes,  // Tasks only read the memory, yet it has changed.
    kNoLaterTask,   // Nothing protects the memory, and no later task declares it.
    kNotTheWorker,  // An asynchronous task holds it, and this thread never has its Completion.
  };

  void taken(VarAudit& var, const PendingTask& pending, Evidence evidence);

  // What happens afterwards. Each may add to the findings.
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

  Pointers pointers_;  // The first for each variable.
  std::vector<Finding> findings_;
};

}  // namespace tensan::internal
