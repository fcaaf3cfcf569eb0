#include "tensan/engine/audit/host_pointers.h"

#include <utility>

#include "tensan/engine/audit/violation.h"

namespace tensan::internal {

void HostPointers::taken(VarAudit& var, const PendingTask& pending, Evidence evidence) {
  if (pointers_.contains(&var)) return;
  pointers_.emplace(&var, Pointer{evidence, std::this_thread::get_id(),
                                  evidence == Evidence::kChangedBytes ? checksum(var) : 0,
                                  StackTrace::capture(), pending, var.writer == pending.sequence});
}

void HostPointers::system_call_failed() {
  std::erase_if(pointers_, [&](const auto& entry) {
    const auto& [var, pointer] = entry;
    const bool is_suspect =
        pointer.evidence == Evidence::kSystemCall && pointer.thread == std::this_thread::get_id();
    if (is_suspect) blame(*var, pointer);
    return is_suspect;
  });
}

void HostPointers::task_pushed(const VarAudit& var) {
  judge(pointers_.find(&var), /*is_for_a_task=*/true);
}

void HostPointers::waited_for_or_deleted(const VarAudit& var) {
  judge(pointers_.find(&var), /*is_for_a_task=*/false);
}

// Judge the pointers now: the wait may finish the pending task, and later evidence
// would prove nothing.
void HostPointers::wait_begins() {
  for (auto next = pointers_.begin(); next != pointers_.end();) {
    const auto place = next++;
    if (place->second.evidence != Evidence::kNoLaterTask) judge(place, /*is_for_a_task=*/false);
  }
}

void HostPointers::waited_for_all() {
  for (auto next = pointers_.begin(); next != pointers_.end();)
    judge(next++, /*is_for_a_task=*/false);
}

void HostPointers::completion_used(const VarAudit& var, const TaskAudit& task) {
  const auto place = pointers_.find(&var);
  if (place == pointers_.end() || place->second.evidence != Evidence::kNotTheWorker) return;
  if (!task.pusher_had_completion) blame(var, place->second);
  pointers_.erase(place);
}

void HostPointers::judge(Pointers::iterator place, bool is_for_a_task) {
  if (place == pointers_.end()) return;
  const auto& [var, pointer] = *place;
  if (pointer.evidence == Evidence::kNotTheWorker && !is_for_a_task) return;
  if ((pointer.evidence == Evidence::kChangedBytes && checksum(*var) != pointer.checksum) ||
      (pointer.evidence == Evidence::kNoLaterTask && !is_for_a_task)) {
    blame(*var, pointer);
  }
  pointers_.erase(place);
}

void HostPointers::blame(const VarAudit& var, const Pointer& pointer) {
  const char* action = "takes a pointer to";
  if (pointer.evidence == Evidence::kSystemCall) action = "makes a system call on";
  if (pointer.evidence == Evidence::kChangedBytes) action = "writes";
  findings_.push_back(
      describe(MissingWait{pointer.pending, pointer.task_writes, var, action, {}, pointer.trace}));
}

std::vector<Finding> HostPointers::take_findings() { return std::exchange(findings_, {}); }

}  // namespace tensan::internal
