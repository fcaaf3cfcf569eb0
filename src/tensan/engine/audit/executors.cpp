#include "tensan/engine/audit/executors.h"

#include <functional>
#include <utility>
#include <vector>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/system/thread.h"
#include "tensan/diag/crash/signal_stack.h"
#include "tensan/engine/audit/fault_handler.h"
#include "tensan/engine/threads/openmp.h"

namespace tensan::internal {
namespace {

// Unrelated tasks with up to this many others between them never share a thread.
constexpr uint64_t kCertainDistance = 128;

// Leaves some of TSan's 256 clocks for the program's own threads.
constexpr size_t kMostExecutors = 200;

size_t kind_of(const Task& task) {
  return std::hash<std::string>()(task.name) ^ std::hash<void*>()(task.push_site);
}

enum class Name : uint8_t { kNotAnExecutor, kUsual, kDisowning };
constinit thread_local Name own_name = Name::kNotAnExecutor;

}  // namespace

void disown_new_threads() {
  if (own_name != Name::kUsual) return;
  name_this_thread("tensan-async");
  own_name = Name::kDisowning;
}

void Executors::run(const Task& task, std::span<const Turn> predecessors, Job job) {
  MutexLock lock(mutex_);
  const size_t kind = kind_of(task);
  Executor* executor = disabled_ ? nullptr : choose(task, kind, predecessors);
  if (executor == nullptr) {
    lock.unlock();
    job({}, nullptr);
    return;
  }
  if (task.kind != TaskKind::kDelete) executor->turn.ticket = ++ticket_;
  executor->kind = kind;
  executor->busy = true;
  executor->job = &job;
  {
    const MutexUnlock unlock(mutex_);
    executor->has_job.post();
    executor->caller.serve();
  }
  executor->busy = false;
}

Executors::Executor* Executors::choose(const Task& task, size_t kind,
                                       std::span<const Turn> predecessors) {
  if (!spreads_tasks_) {
    for (Executor& executor : executors_) {
      if (!executor.busy) return &executor;
    }
    return add_executor();
  }

  // Deletions all use the first thread, so that they use up no others. No task depends
  // on a deletion.
  if (executors_.empty() && add_executor() == nullptr) return nullptr;
  if (task.kind == TaskKind::kDelete && !executors_[0].busy) return &executors_[0];

  // Reusing a thread hides no race if this task depends on that thread's latest task anyway.
  for (const Turn& turn : predecessors) {
    if (turn.executor == 0 || turn.executor >= executors_.size()) continue;
    Executor& executor = executors_[turn.executor];
    if (!executor.busy && executor.turn.ticket == turn.ticket) return &executor;
  }
  return choose_for_tsan(kind);
}

// A thread that last ran the same kind of task is taken first. Thousands of tasks from one loop
// then share their threads, and leave those of the rarer tasks around them alone.
Executors::Executor* Executors::choose_for_tsan(size_t kind) {
  std::vector<Executor*> rested;
  std::vector<Executor*> alike;
  for (Executor& executor : executors_) {
    if (executor.turn.executor == 0 || executor.busy ||
        ticket_ - executor.turn.ticket <= kCertainDistance) {
      continue;
    }
    rested.push_back(&executor);
    if (executor.kind == kind) alike.push_back(&executor);
  }

  // Wait until there are several candidates, so that another seed pairs tasks differently.
  const bool full = executors_.size() >= kMostExecutors;
  const size_t enough = full ? 4 : 8 + (seed_ % 8);
  if (alike.size() >= enough) return alike[random_.below(alike.size())];
  if (full && !rested.empty()) return rested[random_.below(rested.size())];
  return add_executor();
}

Executors::Executor* Executors::add_executor() {
  Executor& executor = executors_.emplace_back();
  executor.turn.executor = executors_.size() - 1;
  if (start_thread(executor.thread, stack_bytes_, serve, &executor) == 0) return &executor;
  executors_.pop_back();
  return nullptr;
}

void* Executors::serve(void* executor) {
  const HiddenFromTsan hidden;
  unblock_faults();
  prepare_thread(kWorkerStackSetting);
  auto& self = *static_cast<Executor*>(executor);
  for (self.has_job.await(); self.job != nullptr; self.has_job.await()) {
    if (std::exchange(own_name, Name::kUsual) != Name::kUsual) name_this_thread(kExecutorName);
    (*self.job)(self.turn, &self.caller);
    self.caller.release();
  }
  release_openmp_team();
  return nullptr;
}

void Executors::stop() {
  MutexLock lock(mutex_);
  std::deque<Executor> ending;
  ending.swap(executors_);
  // Join without the lock: the threads' thread-local destructors may use the engine.
  lock.unlock();
  for (Executor& executor : ending) {
    executor.job = nullptr;
    executor.has_job.post();
    const pthread_t thread = executor.thread;
    const ShownToTsan shown;  // Lets TSan order those destructors before whatever follows the join.
    pthread_join(thread, nullptr);
  }
}

}  // namespace tensan::internal
