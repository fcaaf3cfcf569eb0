#include "tensan/engine/audit/memory_guard.h"

#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <string_view>
#include <thread>
#include <utility>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/sync/fork.h"
#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/system/thread.h"
#include "tensan/diag/crash/large_stack.h"
#include "tensan/engine/audit/executors.h"
#include "tensan/engine/audit/violation.h"
#include "tensan/engine/tasks/thread_context.h"

namespace tensan::internal {
namespace {

using namespace std::chrono_literals;

// How long a thread outside the engine waits for the running task to end. After that its pages are
// opened anyway, because the task may be waiting for that thread. The task is then no longer
// checked against that one variable.
constexpr auto kOutsiderPatience = 200ms;

constinit MemoryGuard* first_guard TENSAN_GUARDED_BY(guard_mutex) = nullptr;
const ForkRegistration kForkRegistration = lock_across_fork<guard_mutex>();

// Set by a wait outside any task: whoever started this thread, it is not working for a task now.
constinit thread_local bool is_outsider = false;

void become_outsider() {
  is_outsider = true;
  unblock_faults();
}

bool was_started_by_a_task() {
  std::array<char, 16> name = {};
  return !is_outsider && sys::prctl(PR_GET_NAME, name.data()) == 0 &&
         std::string_view(name.data()) == kExecutorName;
}

// An on_delete runs after its variable's tasks, so it may access the variable even though the host
// has not waited for them.
bool is_in_deletion() {
  return this_thread.frame != nullptr && this_thread.frame->task->kind == TaskKind::kDelete;
}

void pause_unlocked() TENSAN_REQUIRES(guard_mutex) {
  const MutexUnlock unlock(guard_mutex);
  pause_briefly();
}

// If the system does not say whether the access was a write, a fault on a readable page
// must be one.
Permission needed_for(const PageFault& fault, const VarAudit& var) {
  const bool is_write = fault.is_write.value_or(var.protection == Permission::kRead);
  return is_write ? Permission::kWrite : Permission::kRead;
}

size_t offset_of(const PageFault& fault, const VarAudit& var) {
  return static_cast<size_t>(static_cast<const std::byte*>(fault.address) - var.memory.data());
}

}  // namespace

Permission MemoryGuard::RunningTask::permission_for(const VarAudit& var) const {
  const auto found =
      std::ranges::find(grants, &var, [](const Grant& each) { return each.var.get(); });
  return found != grants.end() ? found->permission : Permission::kNone;
}

void MemoryGuard::RunningTask::grant(const std::shared_ptr<VarAudit>& var, Permission permission) {
  std::erase_if(grants, [&](const Grant& each) { return each.var == var; });
  grants.push_back({var, permission});
}

MemoryGuard::MemoryGuard() {
  install_fault_handler(resolve);
  const MutexLock lock(guard_mutex);
  next_ = std::exchange(first_guard, this);
}

MemoryGuard::~MemoryGuard() {
  const MutexLock lock(guard_mutex);
  MemoryGuard** link = &first_guard;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
}

void MemoryGuard::add(const std::shared_ptr<VarAudit>& var, const Task* creator) {
  unblock_faults();
  const MutexLock lock(guard_mutex);
  if (var->owns_pages) pages_.add(*var);
  if (creator == nullptr) var->creator = std::this_thread::get_id();
  if (RunningTask* running = find_running(creator))
    running->grants.push_back({var, Permission::kWrite});
}

void MemoryGuard::remove(VarAudit& var) {
  const MutexLock lock(guard_mutex);
  host_pointers_.waited_for_or_deleted(var);
  pages_.remove(var);
  var.memory = {};
  for (RunningTask& running : running_) {
    std::erase_if(running.grants, [&](const Grant& each) { return each.var.get() == &var; });
    std::erase_if(running.watches, [&](const Watch& each) { return each.var.get() == &var; });
  }
}

void MemoryGuard::admit(Task& task) {
  const MutexLock lock(guard_mutex);
  pending_.add(task);
  if (task.kind == TaskKind::kWait) host_pointers_.wait_begins();
  for (const Access& access : task.accesses()) {
    if (task.kind == TaskKind::kPlain) {
      host_pointers_.task_pushed(*access.var->audit);
      to_close_.insert(access.var->audit);
    } else {
      host_pointers_.waited_for_or_deleted(*access.var->audit);
    }
  }
}

void MemoryGuard::begin_host_call() {
  if (errno != EFAULT) return;
  const MutexLock lock(guard_mutex);
  host_pointers_.system_call_failed();
}

void MemoryGuard::end_host_call() {
  MutexLock lock(guard_mutex);
  close_pending();
  const std::vector<Finding> findings = host_pointers_.take_findings();
  lock.unlock();
  for (const Finding& finding : findings) report(finding);
}

Permission MemoryGuard::host_permission(VarAudit& var) {
  return std::max(pending_.host_permission(var), async_permission(var));
}

void MemoryGuard::close_pending() {
  if (!running_.empty() || to_close_.empty()) return;
  std::vector<PageTable::Setting> settings;
  for (const auto& var : to_close_) settings.push_back({var.get(), host_permission(*var)});
  pages_.limit(std::move(settings));
  to_close_.clear();
}

void MemoryGuard::enter(Task& task, Caller* caller) {
  const MutexLock lock(guard_mutex);
  // Skip deletions: dropping one tensor should not close the pages of all the others.
  if (task.kind == TaskKind::kDelete && running_.empty()) return;
  while (outsiders_waiting_ > 0 && running_.empty()) pause_unlocked();
  RunningTask& running = running_.emplace_back(RunningTask{&task, caller});
  for (const Access& access : task.accesses()) {
    running.grants.push_back(
        {access.var->audit, access.writes ? Permission::kWrite : Permission::kRead});
  }
  protect_for_innermost();
}

void MemoryGuard::leave(const Task& task) {
  MutexLock lock(guard_mutex);
  if (find_running(&task) == nullptr) return;
  const RunningTask& running = *find_running(&task);
  std::vector<Finding> findings;
  for (const Watch& watch : running.watches) {
    const Permission declared = running.permission_for(*watch.var);
    // A nested task may have closed the pages since, and a fault here would deadlock.
    const bool is_closed = watch.var->owns_pages && watch.var->protection == Permission::kNone;
    const bool written =
        !is_closed && watch.var->async_writers == 0 && checksum(*watch.var) != watch.checksum;
    if (declared < (written ? Permission::kWrite : Permission::kRead)) {
      findings.push_back(describe({task, *watch.var, declared, written, {}, watch.trace}));
    }
  }
  for (const Grant& grant : running.grants) to_close_.insert(grant.var);
  running_.remove_if([&](const RunningTask& each) { return each.task == &task; });
  running_.empty() ? close_pending() : protect_for_innermost();
  lock.unlock();
  for (const Finding& finding : findings) report(finding);
}

void MemoryGuard::protect_for_innermost() {
  std::vector<PageTable::Setting> settings;
  for (const Grant& grant : running_.back().grants)
    settings.push_back({grant.var.get(), grant.permission});
  pages_.allow_only(settings);
}

void MemoryGuard::hold_for_completion(Task& task, int change) {
  const MutexLock lock(guard_mutex);
  for (const Access& access : task.accesses()) {
    VarAudit& var = *access.var->audit;
    (access.writes ? var.async_writers : var.async_readers) += change;
    if (change > 0) continue;
    host_pointers_.completion_used(var, *task.audit);
    to_close_.insert(access.var->audit);
  }
  // If the pushing thread uses the completion handle itself, that counts as a wait for the task.
  if (change < 0 && task.audit->pusher == std::this_thread::get_id())
    pending_.settle(task.sequence);
}

void MemoryGuard::waited_for(const std::shared_ptr<VarAudit>& var, const Task& marker,
                             const Task* task) {
  const MutexLock lock(guard_mutex);
  if (RunningTask* running = find_running(task)) {
    pending_.add_nested_wait(*task, marker);
    running->grant(var, Permission::kWrite);
    pages_.open(*var, Permission::kWrite);
  } else {
    pending_.settle(marker.sequence);
    become_outsider();
    if (running_.empty()) pages_.open(*var, host_permission(*var));
  }
}

void MemoryGuard::waited_for_all(uint64_t last_root) {
  const MutexLock lock(guard_mutex);
  pending_.settle_roots_up_to(last_root);
  host_pointers_.waited_for_all();
  become_outsider();
  if (running_.empty())
    pages_.open_all([&](VarAudit& var) {
      guard_mutex.assert_held();
      return host_permission(var);
    });
}

void MemoryGuard::note_host_access(VarAudit& var) {
  using enum HostPointers::Evidence;
  const auto is_own = [](const TaskAudit& task) {
    return task.pusher == std::this_thread::get_id();
  };
  // While a task that uses `var` is running, its pages are open and the host's access would not
  // fault. So if this thread pushed the task, wait for it to end.
  const auto is_in_use_by = [&](const RunningTask& running) {
    return running.permission_for(var) != Permission::kNone;
  };
  const auto user = std::ranges::find_if(running_, is_in_use_by);
  if (user != running_.end()) {
    if (!is_own(*user->task->audit)) return;  // This thread may be working for the task.
    await_tasks();
  }
  if (running_.empty()) pages_.open(var, host_permission(var));

  const PendingTask* const task = pending_.conflict(var, Permission::kWrite);
  if (task == nullptr || var.memory.empty()) return;
  const bool task_writes = var.writer == task->sequence;
  if (var.async_writers > 0) {
    if (is_own(*task->audit)) host_pointers_.taken(var, *task, kNotTheWorker);
  } else if (var.owns_pages && var.protection <= pending_.host_permission(var)) {
    if (errno == EFAULT) errno = 0;
    host_pointers_.taken(var, *task, kSystemCall);
  } else if (var.async_readers == 0 && (task_writes || !var.owns_pages)) {
    host_pointers_.taken(var, *task, task_writes ? kNoLaterTask : kChangedBytes);
  }
}

void MemoryGuard::note_access(const std::shared_ptr<VarAudit>& var, const Task* task) {
  const MutexLock lock(guard_mutex);
  if (task == nullptr) {
    if (task_of_this_thread(*var) == nullptr) note_host_access(*var);
    return;
  }
  RunningTask* running = find_running(task);
  if (running == nullptr) return pages_.open(*var, host_permission(*var));  // In an on_delete.

  const Permission declared = running->permission_for(*var);
  const Permission possible = var->owns_pages ? async_permission(*var) : Permission::kWrite;
  if (possible <= declared || std::ranges::count(running->watches, var, &Watch::var) > 0) return;
  running->watches.push_back({var, checksum(*var), StackTrace::capture()});
}

MemoryGuard::RunningTask* MemoryGuard::find_running(const Task* task) {
  guard_mutex.assert_held();
  const auto found = std::ranges::find(running_, task, &RunningTask::task);
  return found != running_.end() ? &*found : nullptr;
}

// A thread that a task started, as OpenMP does, is taken to be working for the running task, except
// on a variable of its own.
MemoryGuard::RunningTask* MemoryGuard::task_of_this_thread(const VarAudit& var) {
  guard_mutex.assert_held();
  for (const TaskFrame* each = this_thread.frame; each != nullptr; each = each->outer) {
    if (RunningTask* running = find_running(each->task)) return running;
  }
  const bool helps = this_thread.frame == nullptr && !running_.empty() &&
                     var.creator != std::this_thread::get_id() && was_started_by_a_task();
  return helps ? &running_.back() : nullptr;
}

bool MemoryGuard::resolve(const PageFault& fault) {
  const MutexLock lock(guard_mutex);
  for (MemoryGuard* guard = first_guard; guard != nullptr; guard = guard->next_) {
    VarAudit* var = guard->pages_.find(fault.address);
    if (var == nullptr) continue;
    if (RunningTask* running = guard->task_of_this_thread(*var)) {
      guard->resolve_for_task(*running, *var, fault);
    } else {
      guard->resolve_for_outsider(*var, fault);
    }
    return true;
  }
  return false;
}

void MemoryGuard::resolve_for_task(RunningTask& running, VarAudit& var, const PageFault& fault) {
  const Permission needed = needed_for(fault, var);
  if (var.protection >= needed) return;  // Another of the task's threads has opened the page.
  if (const Permission declared = running.permission_for(var); declared < needed) {
    const Violation violation = {
        *running.task,         var,          declared, needed == Permission::kWrite,
        offset_of(fault, var), fault.trace()};
    // Reported before the page opens, so that none of the task's threads gets any further.
    const auto errand = [&] { report(describe(violation)); };
    running.caller != nullptr ? running.caller->run(errand) : errand();
  }
  pages_.open(var, needed);
}

void MemoryGuard::await_tasks() {
  const auto limit = std::chrono::steady_clock::now() + kOutsiderPatience;
  ++outsiders_waiting_;
  while (!running_.empty() && std::chrono::steady_clock::now() < limit) pause_unlocked();
  --outsiders_waiting_;
}

// `var` may be deleted whenever the lock is released, so it is looked up again at the end.
void MemoryGuard::resolve_for_outsider(VarAudit& var, const PageFault& fault) {
  const Permission needed = needed_for(fault, var);
  if (var.protection >= needed) return;  // The page has been opened since the fault.
  const PendingTask* task = pending_.conflict(var, needed);
  if (task != nullptr && async_permission(var) < needed && !is_in_deletion()) {
    Finding finding = describe(MissingWait{*task, var.writer == task->sequence, var,
                                           needed == Permission::kWrite ? "writes" : "reads",
                                           offset_of(fault, var), fault.trace()});
    const MutexUnlock unlock(guard_mutex);
    on_a_large_stack([&] { report(finding); });
  }
  await_tasks();
  if (VarAudit* same = pages_.find(fault.address))
    pages_.open(*same, std::max(needed, host_permission(*same)));
}

void MemoryGuard::reset_in_child() {
  guard_mutex.assert_held();
  outsiders_waiting_ = 0;
  running_.remove_if(
      [](const RunningTask& running) { return !this_thread.is_running(*running.task); });
  for (RunningTask& running : running_) running.caller = nullptr;
}

}  // namespace tensan::internal
