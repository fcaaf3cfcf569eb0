#include "tensan/checker/interpose/signals/actions.h"

#include <array>
#include <atomic>

#include "tensan/base/sys.h"
#include "tensan/checker/interpose/fork/fork.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/checker/interpose/runtime/sanitizers.h"
#include "tensan/checker/interpose/waits/wakers.h"

namespace tensan::checker {
namespace {

struct Intercepted {
  std::atomic<bool> is_active;
  Interception how;
  struct sigaction wrapped;
};
constinit std::array<Intercepted, SIGSYS + 1> intercepted = {};

Intercepted& entry_for(int signal) { return intercepted[static_cast<size_t>(signal)]; }

bool is_intercepted(int signal) {
  return signal > 0 && signal < std::ssize(intercepted) && entry_for(signal).is_active;
}

bool is_function(sighandler_t handler) { return handler != SIG_DFL && handler != SIG_IGN; }

// Restoring the default stores nothing, since a child of vfork does that in its parent's memory.
int change_action(int signal, const struct sigaction* wanted, struct sigaction* old,
                  decltype(&__sigaction) next = __sigaction) {
  Intercepted& entry = entry_for(signal);
  const Interception& how = entry.how;
  const struct sigaction was_wrapped = entry.wrapped;
  struct sigaction action = wanted != nullptr ? *wanted : was_wrapped;
  if (action.sa_handler == SIG_DFL) {
    action = how.in_place_of_default;
  } else if (wanted != nullptr && is_function(action.sa_handler) && how.wrapper != nullptr &&
             action.sa_sigaction != how.wrapper &&
             action.sa_sigaction != how.in_place_of_default.sa_sigaction &&
             (how.adapt == nullptr || how.adapt(signal, action))) {
    entry.wrapped = *wanted;
    action.sa_sigaction = how.wrapper;
    // A one-shot handler is used up only by a signal that reaches it.
    action.sa_flags = static_cast<int>(static_cast<unsigned>(action.sa_flags) & ~SA_RESETHAND);
    action.sa_flags |= SA_SIGINFO;
  }
  const int status = next(signal, wanted != nullptr ? &action : nullptr, old);
  if (status != 0 || old == nullptr) return status;
  if (old->sa_sigaction == how.in_place_of_default.sa_sigaction) *old = {};
  if (how.wrapper != nullptr && old->sa_sigaction == how.wrapper) *old = was_wrapped;
  return 0;
}

void note_handler(int signal, sighandler_t handler) {
  if (signal <= 0 || signal >= NSIG || !is_function(handler)) return;
  handlers_set_since_fork |= uint64_t{1} << (signal - 1);
  if (struct sigaction old = {}; signal == SIGINT && __sigaction(signal, nullptr, &old) == 0)
    note_interrupt_handler(/*was_ignored=*/old.sa_handler == SIG_IGN);
}

// signal() and its relatives do not go through our sigaction. So let the C library install the
// handler, then read it back and install it again through change_action.
sighandler_t change_handler(sighandler_t (*next)(int, sighandler_t), int signal,
                            sighandler_t handler) {
  note_handler(signal, handler);
  if (!is_intercepted(signal) || has_tsan()) return next(signal, handler);
  struct sigaction old = {};
  struct sigaction fresh = {};
  change_action(signal, nullptr, &old);
  if (next(signal, handler) == SIG_ERR) return SIG_ERR;
  __sigaction(signal, nullptr, &fresh);
  change_action(signal, &fresh, nullptr);
  return old.sa_handler;
}

}  // namespace

void intercept(int signal, const Interception& interception) {
  entry_for(signal).how = interception;
  struct sigaction current = {};
  __sigaction(signal, nullptr, &current);
  change_action(signal, &current, nullptr);
  entry_for(signal).is_active = true;
}

struct sigaction wrapped_action(int signal) { return entry_for(signal).wrapped; }

void call_wrapped_handler(const struct sigaction& action, const internal::SignalEvent& event) {
  if (has_flag(action, SA_RESETHAND))
    __sigaction(event.signal, &entry_for(event.signal).how.in_place_of_default, nullptr);
  // The kernel passes all three arguments whatever the flags, and some handlers rely on that.
  action.sa_sigaction(event.signal, event.info, event.context);
}

const void* programs_handler(int signal) {
  struct sigaction action = {};
  is_intercepted(signal) ? change_action(signal, nullptr, &action)
                         : __sigaction(signal, nullptr, &action);
  return is_function(action.sa_handler) ? reinterpret_cast<const void*>(action.sa_handler)
                                        : nullptr;
}

}  // namespace tensan::checker

using tensan::checker::change_handler;

TENSAN_EXPORT int sigaction(int signal, const struct sigaction* wanted,
                            struct sigaction* old) noexcept {
  using namespace tensan::checker;
  if (OwnWork::is_under_way()) return TENSAN_NEXT(sigaction)(signal, wanted, old);
  if (wanted != nullptr) note_handler(signal, wanted->sa_handler);
  return is_intercepted(signal) ? change_action(signal, wanted, old, TENSAN_NEXT(sigaction))
                                : TENSAN_NEXT(sigaction)(signal, wanted, old);
}

TENSAN_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  return change_handler(TENSAN_NEXT(signal), number, handler);
}

// What `signal` is in a strictly conforming C program.
TENSAN_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return change_handler(TENSAN_NEXT(__sysv_signal), number, handler);
}
