#include "tensan/checker/interpose/signals/faults.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "tensan/base/arch/context.h"
#include "tensan/base/sys.h"
#include "tensan/checker/interpose/blas/activity.h"
#include "tensan/checker/interpose/blas/libraries.h"
#include "tensan/checker/interpose/heap/freed_uses.h"
#include "tensan/checker/interpose/heap/guard.h"
#include "tensan/checker/interpose/heap/overruns.h"
#include "tensan/checker/interpose/runtime/careful_reads.h"
#include "tensan/checker/interpose/runtime/sanitizers.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/checker/interpose/runtime/stack_walk.h"
#include "tensan/checker/interpose/runtime/unsafe_handler.h"
#include "tensan/checker/interpose/signals/actions.h"
#include "tensan/checker/interpose/signals/crashes.h"

namespace tensan::checker {
namespace {

using internal::SignalEvent;

constexpr std::array kFaults = {SIGBUS, SIGFPE, SIGILL, SIGSEGV};

constexpr uint64_t bit_for(int signal) { return uint64_t{1} << (signal - 1); }
bool was_sent(const SignalEvent& event) { return event.info->si_code <= 0; }

bool is_pending(int signal) {
  uint64_t pending = 0;
  TENSAN_SYSCALL(rt_sigpending, &pending, sizeof pending);
  return (pending & bit_for(signal)) != 0;
}

// Optimised BLAS kernels read a little past their arrays. The contracts check those arrays instead.
bool is_read_ahead_by_blas(uintptr_t address, const ucontext_t& context) {
  const std::optional<GuardedHeap::Record> record = guarded_heap.nearest(address);
  return record && !record->block.is_freed && internal::fault_is_write(context) != true &&
         (is_in_blas_call() ||
          is_openblas_module(Module(pointer_to(internal::instruction_pointer(context)))));
}

// Deals with a fault that the checker has itself brought about. Returns whether to retry the
// access.
bool resolve(const SignalEvent& event) {
  if ((event.signal != SIGSEGV && event.signal != SIGBUS) || was_sent(event)) return false;
  recover_from_read(*event.context);
  const uintptr_t address = address_of(event.info->si_addr);
  report_if_through_poison(address, *event.context);
  // A program may protect its own block.
  if (!guarded_heap.contains(address) || guarded_heap.is_open(address)) return false;
  const int saved_errno = errno;
  const bool is_resolved = is_read_ahead_by_blas(address, *event.context)
                               ? guarded_heap.open_page_at(address)
                               : report_guard_fault(address, *event.context);
  errno = saved_errno;
  return is_resolved;
}

void on_handled_signal(int signal, siginfo_t* info, void* context);

// A hash of the frames from `instruction` out to the start of the handler that they are in, or 0 if
// they are in none.
uint64_t path_in_handler(uintptr_t instruction) {
  // If this walk faults, that fault must not start another.
  const HandledFault kept = std::exchange(handled_fault, {});
  uint64_t hash = 0;
  bool is_found = false;
  walk_stack([&](const WalkedFrame& frame) {
    if (hash == 0 && frame.instruction != instruction) return true;
    hash = add_to_hash(hash, frame.instruction) | 1;
    is_found = frame.function == reinterpret_cast<void*>(on_handled_signal);
    return !is_found;
  });
  if (is_found) handled_fault = kept;
  return is_found ? hash : 0;
}

// Makes a signal wait until the running handler returns, if the program believes it to be blocked.
// It then arrives with `info`.
bool defer_if_blocked(const SignalEvent& event, siginfo_t* info) {
  if (!was_sent(event) || (handled_fault.blocked & bit_for(event.signal)) == 0) return false;
  const uint64_t signal = bit_for(event.signal);
  handled_fault.blocked &= ~signal;
  sigaddset(&event.context->uc_sigmask, event.signal);
  TENSAN_SYSCALL(rt_sigprocmask, SIG_BLOCK, &signal, nullptr, sizeof signal);
  TENSAN_SYSCALL(rt_tgsigqueueinfo, getpid(), gettid(), event.signal, info);
  return true;
}

uint64_t path_of(const SignalEvent& event) {
  return handled_fault.signal != 0 ? path_in_handler(internal::instruction_pointer(*event.context))
                                   : 0;
}

void on_fatal_signal(int signal, siginfo_t* info, void* context) {
  const SignalEvent event = {signal, info, static_cast<ucontext_t*>(context)};
  if (resolve(event)) return;
  if (!was_sent(event) || path_of(event) == 0) return crash(event);
  // A handler that raises its signal again passes on the fault, so that is what to report. The
  // record of a nested handler may have outlived its frame, through a longjmp.
  const bool passes_on = signal == handled_fault.signal && handled_fault.depth == 1;
  const SignalEvent cause = passes_on ? handled_fault.event : event;
  if (!defer_if_blocked(event, cause.info)) crash(cause);
}

// Ends the process, unless the finding is suppressed or turned off.
template <class Report>
void die_of_handler(const SignalEvent& event, const Report& report) {
  if (!checks.hangs) return;
  report_overruns(Occasion::kCrash);
  if (report()) internal::die_by(event.signal);
}

void report_recursion(const SignalEvent& event) {
  die_of_handler(event, [&] {
    internal::FixedText<96> deed;
    if (event.signal == SIGABRT) {
      deed.write("aborts, and so is called again without end");
    } else {
      deed.print("{} SIG{} itself", was_sent(event) ? "raises" : "causes",
                 sigabbrev_np(event.signal));
    }
    return report_unsafe_handler(deed.view(), internal::instruction_pointer(*event.context));
  });
}

// A handler that raises its own signal, which is blocked, is called again as soon as it returns.
void check_for_loop(const SignalEvent& event, const struct sigaction& action,
                    bool may_have_raised) {
  constexpr int kMostCalls = 100;
  constinit thread_local int calls = 0;
  auto* const handler = reinterpret_cast<void*>(action.sa_sigaction);
  const bool repeats =
      may_have_raised && is_pending(event.signal) && programs_handler(event.signal) == handler;
  calls = repeats ? calls + 1 : 0;
  if (calls != kMostCalls) return;
  die_of_handler(event, [&] {
    return SafeReport::publish(internal::kUnsafeHandler, [&](SafeReport& report) {
      const char* const name = sigabbrev_np(event.signal);
      report.message.print(
          "the handler for SIG{} raises that signal, and so is called again without end", name);
      void* const entry = internal::as_return_address(address_of(handler));
      report.add("", {kept_stacks.keep({&entry, 1})});
      report.add_own(report.label("the first fault, SIG{}, was here", name),
                     internal::instruction_pointer(*event.context));
      advise_on_crash_handlers(report);
    });
  });
}

uint64_t faults_blocked_by(int signal, const struct sigaction& action) {
  uint64_t blocked = 0;
  for (const int fault : kFaults) {
    if (sigismember(&action.sa_mask, fault) == 1 ||
        (fault == signal && !has_flag(action, SA_NODEFER))) {
      blocked |= bit_for(fault);
    }
  }
  return has_sanitizer_heap() ? 0 : blocked;
}

[[gnu::noinline]] void on_handled_signal(int signal, siginfo_t* info, void* context) {
  constexpr int kMostDepth = 8;
  const SignalEvent event = {signal, info, static_cast<ucontext_t*>(context)};
  if (resolve(event)) return;
  const uint64_t path = path_of(event);
  if (defer_if_blocked(event, info)) return;
  const HandledFault outer = handled_fault;
  // A handler may fault once on purpose, as when it probes memory. The same fault twice is a cycle.
  const bool is_fatal = (outer.blocked & bit_for(signal)) != 0;
  if (is_fatal || (path != 0 && (path == outer.path || outer.depth >= kMostDepth)))
    report_recursion(event);
  if (is_fatal) crash(event);

  const struct sigaction action = wrapped_action(signal);
  const uint64_t blocked = outer.blocked | faults_blocked_by(signal, action);
  handled_fault = {
      signal, outer.depth > 0 ? outer.first_signal : signal, outer.depth + 1, blocked, path, event};
  // The program may link tensan, and then its handler makes a report.
  hold_reports_if_intended(signal);
  call_wrapped_handler(action, event);
  hold_reports(false);
  const bool has_deferred = std::exchange(handled_fault, outer).blocked != blocked;
  check_for_loop(event, action, has_deferred || signal == SIGABRT);
  // abort() restores the default action when a handler returns, by a call that we cannot intercept.
  if (signal == SIGABRT && !is_pending(signal) && is_in_abort()) crash(event);
}

// A sanitizer's handlers are wrapped only where the default action would come back unseen.
bool adapt_for_faults(int signal, struct sigaction& action) {
  if (has_sanitizer_heap()) return signal == SIGABRT || has_flag(action, SA_RESETHAND);
  for (const int fault : kFaults) sigdelset(&action.sa_mask, fault);
  if (signal != SIGABRT) action.sa_flags |= SA_NODEFER;
  return true;
}

// A guard page's fault must reach us even on a thread that blocks every signal.
int change_mask(decltype(&sigprocmask) next, int how, const sigset_t* wanted, sigset_t* old) {
  block_faults_for_real();
  if (checks.heap != HeapMode::kGuard || !handles_faults || wanted == nullptr || how == SIG_UNBLOCK)
    return next(how, wanted, old);
  sigset_t mask = *wanted;
  sigdelset(&mask, SIGSEGV);
  return next(how, &mask, old);
}

}  // namespace

void intercept_fatal_signals() {
  prepare_crash_reports();
  Interception interception = {.wrapper = on_handled_signal, .adapt = adapt_for_faults};
  interception.in_place_of_default.sa_sigaction = on_fatal_signal;
  interception.in_place_of_default.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int signal : internal::kFatalSignals) intercept(signal, interception);
  handles_faults = !has_sanitizer_heap();
}

[[gnu::noinline]] void block_faults_for_real() {
  if (handled_fault.blocked == 0 || OwnWork::is_under_way() ||
      path_in_handler(address_of(__builtin_return_address(0))) == 0) {
    return;
  }
  const uint64_t blocked = std::exchange(handled_fault.blocked, 0);
  TENSAN_SYSCALL(rt_sigprocmask, SIG_BLOCK, &blocked, nullptr, sizeof blocked);
}

}  // namespace tensan::checker

TENSAN_EXPORT int sigprocmask(int how, const sigset_t* wanted, sigset_t* old) noexcept {
  return tensan::checker::change_mask(TENSAN_NEXT(sigprocmask), how, wanted, old);
}

TENSAN_EXPORT int pthread_sigmask(int how, const sigset_t* wanted, sigset_t* old) noexcept {
  return tensan::checker::change_mask(TENSAN_NEXT(pthread_sigmask), how, wanted, old);
}
