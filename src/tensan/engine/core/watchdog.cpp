#include "tensan/engine/core/watchdog.h"

#include "tensan/base/system/thread.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/engine/core/core.h"

namespace tensan::internal {

void Watchdog::start() {
  if (timeout_.count() == 0 || thread_) return;
  const auto main = [](void* watchdog) -> void* {
    static_cast<Watchdog*>(watchdog)->watch();
    return nullptr;
  };
  pthread_t thread;
  if (const int status = start_thread(thread, kReporterStackBytes, main, this); status != 0) {
    fail("cannot start the thread for hang_timeout_s: {}", errno_text(status));
  }
  thread_ = thread;
}

void Watchdog::stop() {
  const MutexHeld held(core_.mutex());
  while (stopping_) changed_.wait(core_.mutex());
  if (!thread_) return;
  stopping_ = true;
  changed_.notify_all();
  {
    const MutexUnlock unlock(core_.mutex());
    pthread_join(*thread_, nullptr);
  }
  thread_.reset();
  stopping_ = false;
  changed_.notify_all();
}

void Watchdog::reset_in_child() {
  thread_.reset();
  stopping_ = false;
  changed_.reset_in_child();
}

// Counts polls instead of elapsed time, so that a process that was suspended is not taken
// to have hung.
void Watchdog::watch() {
  constexpr int kLooksPerTimeout = 8;
  const HiddenFromTsan hidden;
  const ShownToTsan unless_auditing(!core_.auditing());
  name_this_thread("tensan-watchdog");
  const MutexLock lock(core_.mutex());
  std::optional<uint64_t> last_progress;
  int64_t stalled_looks = 0;
  while (
      !changed_.wait_for(core_.mutex(), timeout_ / kLooksPerTimeout, [&] { return stopping_; })) {
    const std::optional<uint64_t> progress = core_.progress();
    if (!progress || progress != last_progress) {
      last_progress = progress;
      stalled_looks = 0;
    } else if (++stalled_looks == kLooksPerTimeout) {
      const Finding finding = core_.describe_stall();
      const MutexUnlock unlock(core_.mutex());
      report_with_thread_stacks(finding);
    }
  }
}

}  // namespace tensan::internal
