#pragma once

#include <pthread.h>

#include <chrono>
#include <optional>
#include "tensan/base/sync/mutex.h"

namespace tensan::internal {

class Core;

// Reports `hang` when the engine has work but no task starts or finishes for hang_timeout_s.
// It has a thread of its own, because the stuck task may be on the only other one. Guarded by
// the Core's lock.
class Watchdog {
 public:
  // A timeout of 0 disables it.
  Watchdog(Core& core, double timeout_seconds) : core_(core), timeout_(timeout_seconds) {}

  // Does nothing if it is running already. Throws Error if the thread cannot start.
  void start();

  // Releases the Core's lock while it joins the thread.
  void stop();

  void reset_in_child();

 private:
  void watch();

  Core& core_;
  const std::chrono::duration<double> timeout_;
  std::optional<pthread_t> thread_;
  bool stopping_ = false;
  CondVar changed_;
};

}  // namespace tensan::internal
