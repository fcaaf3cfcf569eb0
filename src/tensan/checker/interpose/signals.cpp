#include "tensan/checker/interpose/signals.h"

#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "tensan/base/memory.h"
#include "tensan/base/sys.h"
#include "tensan/checker/core/arena.h"
#include "tensan/checker/interpose/blas/activity.h"
#include "tensan/checker/interpose/heap/allocator.h"
#include "tensan/checker/interpose/runtime/other_stack.h"
#include "tensan/checker/interpose/runtime/sanitizers.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/checker/interpose/runtime/signal_stacks.h"
#include "tensan/diag/crash/fatal_signals.h"
#include "tensan/diag/crash/signal_stack.h"
#include "tensan/diag/crash/thread_stacks.h"
#include "tensan/diag/embedding.h"

namespace tensan::checker {
namespace {

using internal::SignalEvent;

constinit std::atomic<bool> reports_signals{false};

// The program's handlers that run inside on_handled_signal.
constinit std::array<struct sigaction, SIGSEGV + 1> wrapped = {};

// Who has called abort(), if anyone has.
enum class Aborter : uint8_t { kNobody, kProgram, kLibrary };

// The C library aborts for the program's failed assertions, and for itself when it finds the heap
// or a stack damaged.
Aborter find_aborter() {
  struct Search {
    int frames_left = 16;
    bool is_past_abort = false;
    Aborter aborter = Aborter::kNobody;
  } search;
  const auto visit = [](_Unwind_Context* frame, void* state) {
    auto& [frames_left, is_past_abort, aborter] = *static_cast<Search*>(state);
    auto* const function =
        reinterpret_cast<void*>(_Unwind_GetRegionStart(frame));  // NOLINT(*-to-ptr)
    const Module module(function);
    if (function != nullptr && function == module.find("abort") && is_c_library(module)) {
      is_past_abort = true;
      aborter = Aborter::kProgram;
    } else if (is_past_abort) {
      if (!is_c_library(module)) return _URC_END_OF_STACK;
      const bool asserts = function == module.find("__assert_fail");
      aborter = asserts ? Aborter::kProgram : Aborter::kLibrary;
      if (asserts) return _URC_END_OF_STACK;
    }
    return --frames_left == 0 ? _URC_END_OF_STACK : _URC_NO_REASON;
  };
  _Unwind_Backtrace(visit, &search);
  return search.aborter;
}

// Holds back the report of a child's own abort, which may be intended: a death test runs its
// statement in a child, and expects it to abort.
void hold_reports_if_intended(int signal) {
  hold_reports(signal == SIGABRT && !is_first_process() && find_aborter() != Aborter::kLibrary);
}

void report_on_new_stack(SignalEvent event) {
  constinit thread_local char* stack = nullptr;
  if (stack != nullptr) return report_crash(event);
  stack = static_cast<char*>(internal::map_zeros(kReportStackBytes));
  if (stack == nullptr) return report_crash(event);
  const auto report = [](void* argument) {
    const stack_t for_later_signals = {
        .ss_sp = stack, .ss_flags = 0, .ss_size = kReportStackBytes / 2};
    sigaltstack(&for_later_signals, nullptr);
    const OwnWork own_work;
    hold_reports_if_intended(static_cast<SignalEvent*>(argument)->signal);
    report_crash(*static_cast<SignalEvent*>(argument));
  };
  tensan_call_on_stack(&event, report, stack + kReportStackBytes);
}

void on_fatal_signal(int signal, siginfo_t* info, void* context) {
  report_on_new_stack({signal, info, static_cast<ucontext_t*>(context)});
}

struct sigaction in_place_of_default() {
  struct sigaction action = {};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  return action;
}

bool resets(const struct sigaction& action) {
  return (static_cast<unsigned>(action.sa_flags) & SA_RESETHAND) != 0;
}

// Wraps the program's handler in the two cases where the default action comes back without
// a call that we could intercept: the kernel resets a one-shot handler, and abort() resets
// one that returns.
void on_handled_signal(int signal, siginfo_t* info, void* context) {
  const struct sigaction action = wrapped[static_cast<size_t>(signal)];
  if (resets(action)) {
    const struct sigaction ours = in_place_of_default();
    __sigaction(signal, &ours, nullptr);
  }
  // The program may link tensan, and then its handler makes a report.
  hold_reports_if_intended(signal);
  (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(signal, info, context)
                                      : action.sa_handler(signal);
  hold_reports(false);
  if (signal == SIGABRT && find_aborter() != Aborter::kNobody)
    on_fatal_signal(signal, info, context);
}

bool is_watched(int signal) {
  return reports_signals.load(std::memory_order_relaxed) &&
         std::ranges::count(internal::kFatalSignals, signal) > 0;
}

int change_action(int signal, const struct sigaction* wanted, struct sigaction* old,
                  decltype(&__sigaction) next = __sigaction) {
  struct sigaction& stored = wrapped[static_cast<size_t>(signal)];
  const struct sigaction was_stored = stored;
  struct sigaction action = wanted != nullptr ? *wanted : was_stored;
  if (action.sa_handler == SIG_DFL) {
    action = in_place_of_default();
  } else if (wanted != nullptr && action.sa_handler != SIG_IGN &&
             (signal == SIGABRT || resets(action))) {
    stored = action;
    action.sa_sigaction = on_handled_signal;
    action.sa_flags |= SA_SIGINFO;
  }
  const int status = next(signal, wanted != nullptr ? &action : nullptr, old);
  if (status != 0 || old == nullptr) return status;
  if (old->sa_sigaction == on_fatal_signal) *old = {};
  if (old->sa_sigaction == on_handled_signal) *old = was_stored;
  return 0;
}

// signal() and its relatives do not go through our sigaction. So let the C library install the
// handler, then read it back and install it again through change_action.
sighandler_t change_handler(sighandler_t (*next)(int, sighandler_t), int signal,
                            sighandler_t handler) {
  if (!is_watched(signal) || has_tsan()) return next(signal, handler);
  struct sigaction old = {};
  struct sigaction fresh = {};
  change_action(signal, nullptr, &old);
  if (next(signal, handler) == SIG_ERR) return SIG_ERR;
  __sigaction(signal, nullptr, &fresh);
  change_action(signal, &fresh, nullptr);
  return old.sa_handler;
}

void on_timeout(int /*signal*/, siginfo_t* /*info*/, void* context) {
  const OwnWork own_work;
  internal::FixedText<1024> message;
  message.print("'{}' is still running after the timeout of {:g} s", program_invocation_short_name,
                board()->timeout_s);
  describe_blas_call(message);
  internal::print_with_all_stacks({.kind = internal::kHang, .message = message.view()},
                                  *static_cast<ucontext_t*>(context));
  ++board()->hang_reports;
  // Stop here until the launcher kills us. Running on could disturb processes that have
  // yet to answer.
  while (true) pause();
}

}  // namespace

void report_fatal_signals() {
  if (!has_sanitizer_heap()) {
    internal::note_thread_stack({.size_setting = "the stack limit, with ulimit -s"});
    add_signal_stack();
  }
  internal::embedding.may_crash_be_intended = are_reports_held;
  internal::embedding.describe_activity = describe_blas_call;
  internal::embedding.find_related_stack = find_blas_caller;
  for (const int signal : internal::kFatalSignals) {
    struct sigaction current = {};
    __sigaction(signal, nullptr, &current);
    change_action(signal, &current, nullptr);
  }
  reports_signals = true;
}

void answer_timeouts() {
  struct sigaction action = {};
  action.sa_sigaction = on_timeout;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  __sigaction(timeout_signal(), &action, nullptr);
}

}  // namespace tensan::checker

using tensan::checker::change_handler;

TENSAN_EXPORT int sigaction(int signal, const struct sigaction* wanted,
                            struct sigaction* old) noexcept {
  if (tensan::checker::is_watched(signal))
    return tensan::checker::change_action(signal, wanted, old, TENSAN_NEXT(sigaction));
  return TENSAN_NEXT(sigaction)(signal, wanted, old);
}

TENSAN_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  return change_handler(TENSAN_NEXT(signal), number, handler);
}

// What `signal` is in a strictly conforming C program.
TENSAN_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return change_handler(TENSAN_NEXT(__sysv_signal), number, handler);
}
