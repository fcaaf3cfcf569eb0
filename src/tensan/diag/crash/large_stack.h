#pragma once

#include <pthread.h>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/sync/fork.h"
#include "tensan/base/system/thread.h"

namespace tensan::internal {

// Calls `function` on a new thread and waits for it, because a signal handler's stack is too small
// for reading debug information. If no thread can start, it is called on this one.
template <class Function>
void on_a_large_stack(Function function) {
  const auto main = [](void* callable) -> void* {
    const HiddenFromTsan hidden;
    (*static_cast<Function*>(callable))();
    return nullptr;
  };
  pthread_t thread;
  if (tsan_lost_this_child() || start_thread(thread, kReporterStackBytes, main, &function) != 0) {
    return function();
  }
  pthread_join(thread, nullptr);
}

}  // namespace tensan::internal
