#include "tensan/diag/crash/fatal_signals.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>

#include "tensan/base/build.h"
#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/diag/crash/last_words.h"
#include "tensan/diag/crash/tsan_entry.h"

namespace tensan::internal {
namespace {

constinit std::atomic<bool (*)(const SignalEvent&)> resolver{nullptr};
constinit std::atomic<void (*)(const SignalEvent&)> reporter{nullptr};
constinit std::atomic<void (*)()> dying_hook{nullptr};
constinit int final_signal = 0;  // Not std::atomic, whose functions are instrumented.

struct Slot {
  bool taken_over = false;
  struct sigaction earlier = {};
};
constinit Slot slots[NSIG];      // NOLINT(modernize-avoid-c-arrays): std::array is instrumented.
constinit OwnerLock slots_lock;  // Only writers take it.

bool has_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

// Hidden from ASan because it calls die_by, which does not return: see handler.cpp.
[[gnu::noinline, gnu::no_sanitize_address]] void dispatch(int signal, siginfo_t* info,
                                                          void* context) {
  const int saved_errno = errno;
  const HiddenFromTsan hidden;
  const SignalEvent event = {signal, info, static_cast<ucontext_t*>(context)};
  const auto resolve = resolver.load();
  if (signal != SIGSEGV || resolve == nullptr || !resolve(event)) {
    if (const auto report = reporter.load()) report(event);
    if (!call_earlier_handler(event)) {
      if (const auto hook = dying_hook.load()) hook();
      die_by(signal);
    }
  }
  errno = saved_errno;
}

TENSAN_UNINSTRUMENTED void handle(int signal, siginfo_t* info, void* context) {
  make_tsan_usable({signal, info, static_cast<ucontext_t*>(context)}, slots[signal].earlier);
  dispatch(signal, info, context);
}

enum class When : uint8_t { kIfUnhandled, kOnce, kAlways };

void take_over(int signal, When when) {
  const HiddenFromTsan hidden;
  while (slots_lock.try_claim() == OwnerLock::Claim::kHeldByAnother) pause_briefly();
  Slot& slot = slots[signal];
  struct sigaction current = {};
  sigaction(signal, nullptr, &current);
  // TSan's sigaction wrapper reports SIG_DFL in place of TSan's own handler, so ask glibc.
  if (current.sa_handler == SIG_DFL) __sigaction(signal, nullptr, &current);

  // Take the signal again only for kAlways: a handler that has replaced ours may well chain to
  // ours, so chaining back to it could loop.
  const bool wanted = when == When::kAlways ||
                      (!slot.taken_over && (when == When::kOnce || current.sa_handler == SIG_DFL));
  if (wanted && current.sa_sigaction != handle) {
    slot = {.taken_over = true, .earlier = current};
    struct sigaction action = {};
    action.sa_sigaction = handle;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    // The first call lets TSan's wrapper give the right answer to later queries. The second
    // installs the handler without that wrapper, inside which TSan's own handler would be
    // reported for allocating. The checker's wrapper must stay, since it resolves faults itself.
    sigaction(signal, &action, nullptr);
    if (has_sanitizer()) __sigaction(signal, &action, nullptr);
  }
  slots_lock.release();
}

}  // namespace

void resolve_faults_with(bool (*resolve)(const SignalEvent&)) {
  resolver.store(resolve);
  take_over(SIGSEGV, When::kOnce);
}

void report_crashes_with(void (*report)(const SignalEvent&)) {
  reporter.store(report);
  for (const int signal : kFatalSignals) take_over(signal, When::kAlways);
}

void call_before_dying(void (*hook)()) {
  dying_hook.store(hook);
  for (const int signal : kFatalSignals) take_over(signal, When::kIfUnhandled);
}

bool call_earlier_handler(const SignalEvent& event) {
  struct sigaction& stored = slots[event.signal].earlier;
  const struct sigaction earlier = stored;
  if (!has_handler(earlier)) return false;
  const ShownToTsan shown;
  if ((static_cast<unsigned>(earlier.sa_flags) & SA_RESETHAND) != 0) stored = {};
  if ((earlier.sa_flags & SA_SIGINFO) != 0) {
    earlier.sa_sigaction(event.signal, event.info, event.context);
  } else {
    earlier.sa_handler(event.signal);
  }
  return true;
}

TENSAN_UNINSTRUMENTED void die_by(int signal) {
  static constexpr struct sigaction kDefault = {};
  __sigaction(signal, &kDefault, nullptr);
  const uint64_t only_this = uint64_t{1} << (signal - 1);
  TENSAN_SYSCALL(rt_sigprocmask, SIG_UNBLOCK, &only_this, nullptr, sizeof only_this);
  TENSAN_SYSCALL(tgkill, TENSAN_SYSCALL(getpid), TENSAN_SYSCALL(gettid), signal);
  // Reached in a container's first process (PID 1), which ignores a signal that it sends itself.
  while (true) TENSAN_SYSCALL(exit_group, 128 + signal);
}

OwnerLock& crash_lock() {
  constinit static OwnerLock lock;
  return lock;
}

bool is_another_thread_crashing() {
  const pid_t holder = crash_lock().holder();
  return holder != 0 && holder != gettid();
}

void give_way_to_crash() {
  while (is_another_thread_crashing()) sleep(1);
}

TENSAN_UNINSTRUMENTED void choose_final_signal(int signal) {
  __atomic_store_n(&final_signal, signal, __ATOMIC_RELAXED);
}

TENSAN_UNINSTRUMENTED void die_if_signal_chosen() {
  if (const int signal = __atomic_load_n(&final_signal, __ATOMIC_RELAXED)) die_by(signal);
}

}  // namespace tensan::internal
