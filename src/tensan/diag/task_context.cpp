#include "tensan/diag/task_context.h"

#include <atomic>

#include "tensan/base/system/thread.h"

namespace tensan::internal {
namespace {

constinit std::atomic<TaskProvider> task_provider{nullptr};
constinit thread_local const TaskContext* rethrown_from = nullptr;

}  // namespace

TaskStack::TaskStack(const TaskContext& task) : pushed_at_(task.pushed_at) {
  label_.write("task ");
  label_.write_quoted(task.name);
  label_.write(" was pushed here");
}

StackView TaskStack::view() const {
  return {.label = label_.view(), .addresses = pushed_at_, .skip_machinery = true};
}

void set_task_provider(TaskProvider provider) noexcept {
  task_provider.store(provider, std::memory_order_relaxed);
}

std::optional<TaskContext> current_task() noexcept {
  const TaskProvider provider = task_provider.load(std::memory_order_relaxed);
  return provider != nullptr && has_thread_locals() ? provider() : std::nullopt;
}

RethrownFromTask::RethrownFromTask(TaskContext task) noexcept : task_(task) {
  rethrown_from = &task_;
}

RethrownFromTask::~RethrownFromTask() { rethrown_from = nullptr; }

std::optional<TaskContext> RethrownFromTask::current() noexcept {
  return rethrown_from != nullptr ? std::optional(*rethrown_from) : std::nullopt;
}

}  // namespace tensan::internal
