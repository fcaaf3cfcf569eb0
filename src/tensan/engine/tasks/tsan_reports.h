// Makes TSan's reports speak of tasks.
#pragma once

#include <cstddef>

#include "tensan/base/build.h"
#include "tensan/engine/tasks/task.h"

namespace tensan::internal {

// While this exists, the stacks that TSan records on this thread end with a frame that has the
// task's name, and then the stack that pushed it. A thread's name would not do: a report shows the
// name that the thread has now, not the one it had at the earlier access.
//
// Meanwhile TSan also leaves an access that is about to fault to the MemoryGuard, whose report is
// the more useful.
class TsanTaskFrames {
 public:
  TsanTaskFrames(const TsanTaskFrames&) = delete;
  TsanTaskFrames& operator=(const TsanTaskFrames&) = delete;
#if TENSAN_TSAN
  explicit TsanTaskFrames(const Task& task);
  ~TsanTaskFrames();

 private:
  size_t count_ = 0;
#else
  explicit TsanTaskFrames(const Task& /*task*/) {}
#endif
};

}  // namespace tensan::internal
