#pragma once

namespace tensan {
class Engine;
}

namespace tensan::internal {

class Core;
struct Task;

// A task on a thread's stack. Frames nest when a task that waits runs others meanwhile.
struct TaskFrame {
  Engine* engine;
  Core* core;
  Task* task;
  const TaskFrame* outer;
};

// What the calling thread is doing for the engine.
struct ThreadContext {
  Engine* engine = nullptr;
  const TaskFrame* frame = nullptr;
  bool in_loop = false;

  // Whether the engine may be waiting for this thread, which therefore must not be held up.
  bool is_working() const { return frame != nullptr || in_loop; }

  // The innermost task of `core` on this thread, or null.
  Task* task_of(const Core& core) const {
    for (const TaskFrame* each = frame; each != nullptr; each = each->outer) {
      if (each->core == &core) return each->task;
    }
    return nullptr;
  }

  bool is_running(const Task& task) const {
    for (const TaskFrame* each = frame; each != nullptr; each = each->outer) {
      if (each->task == &task) return true;
    }
    return false;
  }
};

inline constinit thread_local ThreadContext this_thread;

}  // namespace tensan::internal
