#include "tensan/engine/audit/caller.h"

#include <chrono>
#include <utility>

#include "tensan/diag/build.h"
#include "tensan/diag/thread.h"

namespace tensan::internal {

// Most tasks are shorter than a sleep and a wake-up, and so are the gaps between them.
void Signal::await() {
  using Clock = std::chrono::steady_clock;
  if constexpr (!kTsan) {  // There a different thread is next, and needs the CPU.
    const Clock::time_point limit = Clock::now() + std::chrono::microseconds(60);
    for (; Clock::now() < limit; cpu_relax()) {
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
