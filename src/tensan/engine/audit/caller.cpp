#include "tensan/engine/audit/caller.h"

#include <sched.h>

#include <chrono>
#include <utility>

#include "tensan/base/arch/processor.h"
#include "tensan/base/build.h"

namespace tensan::internal {

void SpinSemaphore::post() {
  poster_cpu_.store(sched_getcpu(), std::memory_order_relaxed);
  sem_post(&semaphore_);
}

// Spins first, because most tasks, and the gaps between them, are shorter than a sleep and a
// wake-up. The spin must outlast a wake-up. Otherwise, once one side has slept, the two keep
// putting each other to sleep.
void SpinSemaphore::await() {
  using Clock = std::chrono::steady_clock;
  // Do not spin under TSan, where the next task runs on a different thread that needs the CPU. Nor
  // if the posting thread shares this CPU.
  if (!kTsan && poster_cpu_.load(std::memory_order_relaxed) != sched_getcpu()) {
    const Clock::time_point limit = Clock::now() + std::chrono::microseconds(300);
    for (; Clock::now() < limit; arch::relax()) {
      if (sem_trywait(&semaphore_) == 0) return;
    }
  }
  while (sem_wait(&semaphore_) != 0) {
  }
}

void Caller::serve() {
  for (wake_.await(); errand_; wake_.await()) {
    errand_();
    errand_.reset();
    errand_done_.post();
  }
}

void Caller::run(Function<> errand) {
  errand_ = std::move(errand);
  wake_.post();
  errand_done_.await();
}

}  // namespace tensan::internal
