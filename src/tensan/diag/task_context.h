// Lets errors and reports say which task they came from, without diag/ depending on the engine.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include "tensan/base/text/writer.h"
#include "tensan/findings/finding.h"

namespace tensan::internal {

// Valid while the task runs.
struct TaskContext {
  std::string_view name;
  std::span<void* const> pushed_at;
};

// The stack that pushed a task, under a label that names the task.
class TaskStack {
 public:
  explicit TaskStack(const TaskContext& task);
  StackView view() const;

 private:
  FixedText<320> label_;
  std::span<void* const> pushed_at_;
};

// The provider must be async-signal-safe. It is asked only after note_thread_locals().
using TaskProvider = std::optional<TaskContext> (*)() noexcept;
void set_task_provider(TaskProvider provider) noexcept;

// The task that this thread is working for.
std::optional<TaskContext> current_task() noexcept;

// Marks the scope in which a task's exception is rethrown. An uncaught exception does not unwind
// the stack, so the terminate handler still finds this object and can name the task.
class RethrownFromTask {
 public:
  explicit RethrownFromTask(TaskContext task) noexcept;
  RethrownFromTask(const RethrownFromTask&) = delete;
  RethrownFromTask& operator=(const RethrownFromTask&) = delete;
  ~RethrownFromTask();

  static std::optional<TaskContext> current() noexcept;

 private:
  const TaskContext task_;
};

}  // namespace tensan::internal
