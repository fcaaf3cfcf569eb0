#pragma once

#include <semaphore.h>

#include <atomic>

#include "tensan/engine/function.h"

namespace tensan::internal {

// A semaphore that spins briefly before it sleeps. Async-signal-safe.
class SpinSemaphore {
 public:
  SpinSemaphore() { sem_init(&semaphore_, 0, 0); }
  SpinSemaphore(const SpinSemaphore&) = delete;
  SpinSemaphore& operator=(const SpinSemaphore&) = delete;
  ~SpinSemaphore() { sem_destroy(&semaphore_); }

  void post();
  void await();

 private:
  sem_t semaphore_ = {};
  std::atomic<int> poster_cpu_ = -1;  // The CPU on which post() last ran.
};

// The thread that has handed a task to an executor and is waiting for it. Meanwhile it runs
// errands, such as making a report, for the fault handler, which must not allocate and may be on
// a small stack.
class Caller {
 public:
  // On the waiting thread: returns after release().
  void serve();

  // On any other thread, one at a time.
  void run(Function<> errand);
  void release() { wake_.post(); }

 private:
  Function<> errand_;
  SpinSemaphore wake_;
  SpinSemaphore errand_done_;
};

}  // namespace tensan::internal
