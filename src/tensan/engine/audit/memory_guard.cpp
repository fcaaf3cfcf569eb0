#include "tensan/engine/audit/memory_guard.h"

#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <string_view>
#include <thread>
#include <utility>

#include "tensan/diag/fork.h"
#include "tensan/engine/audit/executors.h"
#include "tensan/engine/audit/violation.h"
#include "tensan/engine/thread_context.h"

namespace tensan::internal {
namespace {

using namespace std::chrono_literals;

// How long an outside thread waits for the running task. It then gets its pages regardless, for the
// task may be waiting for it; and the task is no longer checked against that one variable.
constexpr auto kOutsiderPatience = 200ms;

constinit std::mutex guard_mutex;
constinit MemoryGuard* first_guard = nullptr;
const ForkRegistration kForkRegistration = lock_across_fork<guard_mutex>(ForkStage::kAudit);

// Set by a wait outside any task: whoever started this thread, it is not working for a task now.
constinit thread_local bool is_outsider = false;

void become_outsider() {
  is_outsider = true;
  unblock_faults();
}

bool was_started_by_a_task() {
  std::array<char, 16> name = {};
  return !is_outsider && prctl(PR_GET_NAME, name.data()) == 0 &&
         std::string_view(name.data()) == kExecutorName;
}

size_t checksum(const VarAudit& var) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(var.memory.data()), var.memory.size()});
}

void pause_unlocked(std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  std::this_thread::sleep_for(50us);
  lock.lock();
}

}  // namespace

Permission MemoryGuard::Frame::permission_for(const VarAudit& var) const {
  const auto found =
      std::ranges::find(grants, &var, [](const Grant& each) { return each.var.get(); });
  return found != grants.end() ? found->permission : Permission::kNone;
}

void MemoryGuard::Frame::grant(const std::shared_ptr<VarAudit>& var, Permission permission) {
  std::erase_if(grants, [&](const Grant& each) { return each.var == var; });
  grants.push_back({var, permission});
}

MemoryGuard::MemoryGuard() {
  install_fault_handler(resolve);
  const Lock lock(guard_mutex);
  next_ = std::exchange(first_guard, this);
}

MemoryGuard::~MemoryGuard() {
  const Lock lock(guard_mutex);
  MemoryGuard** link = &first_guard;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
}

void MemoryGuard::add(const std::shared_ptr<VarAudit>& var, const Task* creator) {
  unblock_faults();
  const Lock lock(guard_mutex);
  if (var->owns_pages) pages_.add(*var);
  if (creator == nullptr) var->creator = std::this_thread::get_id();
  if (Frame* frame = frame_of(creator)) frame->grants.push_back({var, Permission::kWrite});
}

void MemoryGuard::remove(VarAudit& var) {
  const Lock lock(guard_mutex);
  pages_.remove(var);
  var.memory = {};
  for (Frame& frame : frames_) {
    std::erase_if(frame.grants, [&](const Grant& each) { return each.var.get() == &var; });
    std::erase_if(frame.watches, [&](const Watch& each) { return each.var.get() == &var; });
  }
}

void MemoryGuard::enter(Task& task, Caller* caller) {
  Lock lock(guard_mutex);
  // Dropping a tensor should not close the pages of all the others.
  if (task.kind == TaskKind::kDelete && frames_.empty()) return;
  while (outsiders_waiting_ > 0 && frames_.empty()) pause_unlocked(lock);
  Frame& frame = frames_.emplace_back(Frame{&task, caller});
  for (const Access& access : task.accesses()) {
    frame.grants.push_back(
        {access.var->audit, access.writes ? Permission::kWrite : Permission::kRead});
  }
  protect_for_innermost();
}

void MemoryGuard::leave(const Task& task) {
  Lock lock(guard_mutex);
  if (frame_of(&task) == nullptr) return;
  const Frame& frame = *frame_of(&task);
  std::vector<Finding> findings;
  for (const Watch& watch : frame.watches) {
    const Permission declared = frame.permission_for(*watch.var);
    const bool written = watch.var->async_writers == 0 && checksum(*watch.var) != watch.checksum;
    if (declared < (written ? Permission::kWrite : Permission::kRead)) {
      findings.push_back(describe({task, *watch.var, declared, written, {}, watch.trace}));
    }
  }
  frames_.remove_if([&](const Frame& each) { return each.task == &task; });
  if (!frames_.empty()) protect_for_innermost();
  lock.unlock();
  for (const Finding& finding : findings) report(finding);
}

void MemoryGuard::protect_for_innermost() {
  std::vector<PageTable::Setting> settings;
  for (const Grant& grant : frames_.back().grants)
    settings.push_back({grant.var.get(), grant.permission});
  pages_.allow_only(settings);
}

void MemoryGuard::hold_for_completion(Task& task, int change) {
  const Lock lock(guard_mutex);
  for (const Access& access : task.accesses()) {
    VarAudit& var = *access.var->audit;
    (access.writes ? var.async_writers : var.async_readers) += change;
  }
}

void MemoryGuard::waited_for(const std::shared_ptr<VarAudit>& var, const Task* task) {
  const Lock lock(guard_mutex);
  if (Frame* frame = frame_of(task)) {
    frame->grant(var, Permission::kWrite);
  } else {
    become_outsider();
    if (!frames_.empty()) return;
  }
  pages_.open(*var, Permission::kWrite);
}

void MemoryGuard::waited_for_all() {
  const Lock lock(guard_mutex);
  become_outsider();
  if (frames_.empty()) pages_.open_all();
}

void MemoryGuard::note_access(const std::shared_ptr<VarAudit>& var, const Task* task) {
  const Lock lock(guard_mutex);
  if (frames_.empty()) return pages_.open(*var, Permission::kWrite);
  Frame* frame = task != nullptr ? frame_of(task) : nullptr;
  if (frame == nullptr) return;

  const Permission declared = frame->permission_for(*var);
  const Permission possible = var->owns_pages ? async_permission(*var) : Permission::kWrite;
  if (possible <= declared || std::ranges::count(frame->watches, var, &Watch::var) > 0) return;
  frame->watches.push_back({var, checksum(*var), StackTrace::capture()});
}

MemoryGuard::Frame* MemoryGuard::frame_of(const Task* task) {
  const auto found = std::ranges::find(frames_, task, &Frame::task);
  return found != frames_.end() ? &*found : nullptr;
}

// A thread that a task started, as OpenMP does, is taken to be working for the running task, except
// on a variable of its own.
MemoryGuard::Frame* MemoryGuard::frame_of_this_thread(const VarAudit& var) {
  for (const TaskFrame* each = this_thread.frame; each != nullptr; each = each->outer) {
    if (Frame* frame = frame_of(each->task)) return frame;
  }
  const bool helps = this_thread.frame == nullptr && !frames_.empty() &&
                     var.creator != std::this_thread::get_id() && was_started_by_a_task();
  return helps ? &frames_.back() : nullptr;
}

bool MemoryGuard::resolve(const PageFault& fault) {
  Lock lock(guard_mutex);
  for (MemoryGuard* guard = first_guard; guard != nullptr; guard = guard->next_) {
    VarAudit* var = guard->pages_.find(fault.address);
    if (var == nullptr) continue;
    if (Frame* frame = guard->frame_of_this_thread(*var)) {
      guard->resolve_for_task(*frame, *var, fault);
    } else {
      guard->resolve_for_outsider(lock, fault);
    }
    return true;
  }
  return false;
}

void MemoryGuard::resolve_for_task(Frame& frame, VarAudit& var, const PageFault& fault) {
  // Where the system does not say, a write is known by its faulting again once reads are allowed.
  const bool is_write = fault.is_write.value_or(var.protection == Permission::kRead);
  const Permission needed = is_write ? Permission::kWrite : Permission::kRead;
  if (var.protection >= needed) return;  // Another of the task's threads got there first.
  if (const Permission declared = frame.permission_for(var); declared < needed) {
    const auto offset = static_cast<const std::byte*>(fault.address) - var.memory.data();
    const Violation violation = {*frame.task,  var, declared, is_write, static_cast<size_t>(offset),
                                 fault.trace()};
    // Reported before the page opens, so that none of the task's threads gets any further.
    const auto errand = [&] { report(describe(violation)); };
    frame.caller != nullptr ? frame.caller->run(errand) : errand();
  }
  pages_.open(var, needed);
}

void MemoryGuard::resolve_for_outsider(Lock& lock, const PageFault& fault) {
  const auto limit = std::chrono::steady_clock::now() + kOutsiderPatience;
  ++outsiders_waiting_;
  while (!frames_.empty() && std::chrono::steady_clock::now() < limit) pause_unlocked(lock);
  --outsiders_waiting_;
  if (VarAudit* var = pages_.find(fault.address)) pages_.open(*var, Permission::kWrite);
}

void MemoryGuard::reset_in_child() {
  outsiders_waiting_ = 0;
  frames_.remove_if([](const Frame& frame) { return !this_thread.is_running(*frame.task); });
  for (Frame& frame : frames_) frame.caller = nullptr;
}

}  // namespace tensan::internal
