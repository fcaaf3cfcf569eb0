#include "tensan/engine/watchdog.h"

#include <memory>

#include "tensan/diag/fail.h"
#include "tensan/diag/text.h"
#include "tensan/diag/thread.h"
#include "tensan/engine/core.h"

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

void Watchdog::stop(Lock& lock) {
  changed_.wait(lock, [&] { return !stopping_; });
  if (!thread_) return;
  stopping_ = true;
  changed_.notify_all();
  lock.unlock();
  pthread_join(*thread_, nullptr);
  lock.lock();
  thread_.reset();
  stopping_ = false;
  changed_.notify_all();
}

void Watchdog::reset_in_child() {
  thread_.reset();
  stopping_ = false;
  std::construct_at(&changed_);
}

// Counts looks rather than time, so that a process that was suspended is not taken to have hung.
void Watchdog::watch() {
  constexpr int kLooksPerTimeout = 8;
  const HiddenFromTsan hidden;
  const ShownToTsan unless_auditing(!core_.auditing());
  name_this_thread("tensan-watchdog");
  Lock lock(core_.mutex());
  std::optional<uint64_t> last_progress;
  int64_t stalled_looks = 0;
  while (!changed_.wait_for(lock, timeout_ / kLooksPerTimeout, [&] { return stopping_; })) {
    const std::optional<uint64_t> progress = core_.progress();
    if (!progress || progress != last_progress) {
      last_progress = progress;
      stalled_looks = 0;
    } else if (++stalled_looks == kLooksPerTimeout) {
      const Finding finding = core_.describe_stall();
      lock.unlock();
      report(finding);
      lock.lock();
    }
  }
}

}  // namespace tensan::internal
