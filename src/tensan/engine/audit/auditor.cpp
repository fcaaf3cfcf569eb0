#include "tensan/engine/audit/auditor.h"

#include <utility>
#include <vector>

#include "tensan/engine/tasks/invoke.h"
#include "tensan/engine/tasks/tsan_reports.h"

namespace tensan::internal {
namespace {

void follow_users(const VarAudit& var, bool readers_too) {
  tsan_acquire(&var.written_token);
  if (readers_too) tsan_acquire(&var.read_token);
}

}  // namespace

Auditor::Auditor(const Options& options)
    : executors_(static_cast<size_t>(options.worker_stack_kb) * 1024,
                 static_cast<uint64_t>(options.seed)) {}

std::shared_ptr<VarAudit> Auditor::var_created(const VarSpec& spec, const Task* task) {
  auto var = std::make_shared<VarAudit>();
  var->description = spec.name.empty() ? "an unnamed variable" : quote(spec.name);
  var->created_at = StackTrace::capture();
  var->memory = spec.memory;
  var->owns_pages = spec.owns_pages && !spec.memory.empty();
  guard_.add(var, task);
  return var;
}

std::shared_ptr<TaskAudit> Auditor::task_pushed(const Task* parent) {
  auto task = std::make_shared<TaskAudit>();
  task->parent = parent != nullptr ? parent->sequence : 0;
  task->pusher = parent != nullptr ? parent->audit->pusher : std::this_thread::get_id();
  tsan_release(&task->pushed_token);
  return task;
}

std::shared_ptr<Failure> Auditor::execute(const TaskFrame& frame, bool skip) {
  Task& task = *frame.task;
  std::vector<Turn> predecessors;
  for (const Access& access : task.accesses()) {
    predecessors.push_back(access.var->audit->last_writer);
    if (access.writes) predecessors.push_back(access.var->audit->last_reader);
  }
  std::shared_ptr<Failure> failure;
  executors_.run(task, predecessors, [&](Turn turn, Caller* caller) {
    failure = run_on_executor(frame, skip, turn, caller);
  });
  return failure;
}

std::shared_ptr<Failure> Auditor::run_on_executor(const TaskFrame& frame, bool skip, Turn turn,
                                                  Caller* caller) {
  Task& task = *frame.task;
  tsan_acquire(&task.audit->pushed_token);
  for (const Access& access : task.accesses()) {
    VarAudit& var = *access.var->audit;
    follow_users(var, access.writes);
    (access.writes ? var.last_writer : var.last_reader) = turn;
  }
  if (task.kind == TaskKind::kDelete) guard_.remove(*task.accesses()[0].var->audit);

  // Copy the frame and the body to this thread's stack. Tasks are reused, so TSan would otherwise
  // see two tasks share that memory.
  const TaskFrame own_frame = frame;
  Function<> body = std::move(task.body);
  std::shared_ptr<Failure> failure;
  guard_.enter(task, caller);
  {
    const TsanTaskFrames frames(task);
    const ShownToTsan shown;
    failure = invoke(own_frame, body, skip);
  }
  guard_.leave(task);
  publish_effects(task);
  return failure;
}

void Auditor::publish_effects(Task& task) const {
  for (const Access& access : task.accesses()) {
    const VarAudit& var = *access.var->audit;
    tsan_release(access.writes ? &var.written_token : &var.read_token);
  }
  tsan_release(&all_tasks_token_);
}

void Auditor::completion_handled(Task& task) {
  if (task.audit->pusher == std::this_thread::get_id()) task.audit->pusher_had_completion = true;
}

void Auditor::completion_used(Task& task) {
  completion_handled(task);
  guard_.hold_for_completion(task, -1);
  publish_effects(task);
}

void Auditor::waited_for(const std::shared_ptr<VarAudit>& var, const Task& marker,
                         const Task* task) {
  follow_users(*var, /*readers_too=*/true);
  guard_.waited_for(var, marker, task);
}

void Auditor::waited_for_all(uint64_t last_root) {
  tsan_acquire(&all_tasks_token_);
  guard_.waited_for_all(last_root);
}

}  // namespace tensan::internal
