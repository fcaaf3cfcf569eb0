#pragma once

#include <memory>
#include <utility>

#include "tensan/base/system/thread.h"
#include "tensan/engine/tasks/failures.h"
#include "tensan/engine/tasks/thread_context.h"

namespace tensan::internal {

// Runs `body` as the task of `frame` unless `skip`, and then destroys it. Returns what it threw.
inline std::shared_ptr<Failure> invoke(const TaskFrame& frame, Function<>& body,
                                       bool skip) noexcept {
  std::shared_ptr<Failure> failure;
  note_thread_locals();
  const ThreadContext outer = std::exchange(this_thread, {.engine = frame.engine, .frame = &frame});
  try {
    if (!skip && body) body();
  } catch (...) {
    failure = make_failure(*frame.task, std::current_exception());
  }
  body.reset();
  this_thread = outer;
  return failure;
}

}  // namespace tensan::internal
