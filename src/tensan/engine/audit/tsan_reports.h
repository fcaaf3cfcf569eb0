// Makes TSan's reports speak of tasks.
#pragma once

#include <cstddef>

#include "tensan/engine/task.h"

namespace tensan::internal {

// While this exists, the stacks that TSan records on this thread end with a frame that has the
// task's name, and then the stack that pushed it. A thread's name would not do: a report shows the
// name that the thread has now, not the one it had at the earlier access.
//
// Meanwhile TSan also leaves an access that is about to fault to the MemoryGuard, whose report is
// the more useful.
class TsanTaskFrames {
 public:
  explicit TsanTaskFrames(const Task& task);
  TsanTaskFrames(const TsanTaskFrames&) = delete;
  TsanTaskFrames& operator=(const TsanTaskFrames&) = delete;
  ~TsanTaskFrames();

 private:
  [[maybe_unused]] size_t count_ = 0;
};

}  // namespace tensan::internal
