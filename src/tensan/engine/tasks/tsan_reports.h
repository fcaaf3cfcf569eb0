// Adds task names and push sites to TSan's reports.
#pragma once

#include <cstddef>

#include "tensan/base/build.h"
#include "tensan/engine/tasks/task.h"

namespace tensan::internal {

// While this exists, the stacks that TSan records on this thread end with a frame that has the
// task's name, and then the stack that pushed it. A thread's name would not do: a report shows the
// name that the thread has now, not the one it had at the earlier access.
//
// It also drops TSan's report of an access that is about to fault, because the MemoryGuard's report
// of that access is more useful.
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
