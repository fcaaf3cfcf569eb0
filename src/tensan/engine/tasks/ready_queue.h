#pragma once

#include <memory>
#include <span>

#include "tensan/diag/options.h"
#include "tensan/engine/tasks/task.h"

namespace tensan::internal {

// Chooses which of the tasks that could start does so next.
class ReadyQueue {
 public:
  virtual ~ReadyQueue() = default;

  virtual void push(Task& task) = 0;
  virtual bool empty() const = 0;

  // Whether a newly pushed task of the default priority might start before any now queued.
  virtual bool new_task_may_go_first() const = 0;

  // Whether a calling thread should run the next task now, though nobody is waiting for it.
  virtual bool runs_unprompted() { return true; }

  // The queue must not be empty.
  virtual Task& pop() = 0;

  // Which of the tasks that a nested wait needs should run next. `needed[0]` is ready, and
  // others may be.
  virtual Task& choose_among(std::span<Task* const> needed) { return *needed[0]; }

  // `task` must be in the queue.
  virtual void remove(Task& task) = 0;
};

std::unique_ptr<ReadyQueue> make_ready_queue(const Options& options);

}  // namespace tensan::internal
