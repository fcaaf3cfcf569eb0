#include "tensan/checker/interpose/waits/sleep.h"

#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <span>

#include "tensan/base/arch/context.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/system/thread.h"
#include "tensan/checker/interpose/fork/biographies.h"
#include "tensan/checker/interpose/fork/fork.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/checker/interpose/runtime/stack_walk.h"
#include "tensan/checker/interpose/runtime/unsafe_handler.h"
#include "tensan/checker/interpose/waits/deadlock.h"
#include "tensan/checker/interpose/waits/python_waits.h"
#include "tensan/checker/interpose/waits/thread_groups.h"
#include "tensan/diag/crash/interrupt.h"

namespace tensan::checker {
namespace {

// A Python handler runs only if the main thread's wait returns to the interpreter. A native handler
// may post a semaphore. It may not signal a condition variable, but it can end the process, as an
// idle server's does. That is not believed of one which a child has only inherited.
bool can_be_ended_by_handler(const Wait& wait, Origin origin, const Wakers& wakers) {
  if (wait.is_for_lock() || wait.kind == Wait::Kind::kInterpreterLock) return false;
  bool is_on_condition = false;
  bool is_in_python_code = false;
  for (void* const address : kept_stacks.frames(origin.native)) {
    is_in_python_code = is_in_interpreter(address);
    if (!is_c_library(Module(address))) break;
    is_on_condition =
        _Unwind_FindEnclosingFunction(address) == reinterpret_cast<void*>(&pthread_cond_wait);
  }
  const bool returns_for_signals = !is_on_condition && wait.kind != Wait::Kind::kThreadEnd;
  if (wakers.python && wait.thread == getpid() && returns_for_signals) return true;
  if (!inheritance.has_lost_threads) return wakers.native;
  return !is_in_python_code && (returns_for_signals ? wakers.native : wakers.native_since_fork);
}

// Whether the innermost frame outside the C library is an OpenMP runtime's.
bool is_in_openmp(Origin origin) {
  const std::span frames = kept_stacks.frames(origin.native);
  const auto caller = std::ranges::find_if(frames, [](void* each) {
    return !is_c_library(Module(each)) && Module(each) != Module::own();
  });
  return caller != frames.end() && Module(*caller).find("omp_get_num_threads") != nullptr;
}

class Sleepers {
 public:
  Sleepers(const Wait& own, uintptr_t instruction, const Wakers& wakers)
      : instruction_(instruction) {
    note(own, own.origin(), wakers);
    internal::ThreadLister threads;
    while (const pid_t thread = threads.next()) {
      if (thread == own.thread || internal::has_thread_ended(thread)) continue;
      const std::optional<Wait> wait = wait_of(thread);
      are_all_asleep = are_all_asleep && wait.has_value();
      if (!wait) continue;
      const Origin origin = wait->origin();
      note(*wait, origin, wakers);
      others_.add(thread, origin);
    }
  }

  // Other threads that are at `cause` come first.
  void add_stacks(SafeReport& report, std::string_view own_label, Origin cause = {}) const {
    others_.add_waits(report, cause, [&] { report.add_own(own_label, instruction_); });
  }

  bool are_all_asleep = true;
  bool are_all_in_openmp = true;
  bool can_be_woken = false;
  bool is_any_for_wake_up = false;
  pid_t wants_interpreter_lock = 0;
  internal::FixedText<1024> held_locks;  // A line for each wait for a lock whose holder is known.

 private:
  void note(const Wait& wait, Origin origin, const Wakers& wakers) {
    can_be_woken = can_be_woken || can_be_ended_by_handler(wait, origin, wakers);
    are_all_in_openmp = are_all_in_openmp && is_in_openmp(origin);
    is_any_for_wake_up = is_any_for_wake_up || wait.kind == Wait::Kind::kWakeUp;
    if (wait.kind == Wait::Kind::kInterpreterLock) wants_interpreter_lock = wait.thread;
    if (const pid_t holder = wait.is_for_lock() ? recorded_blocker(wait) : 0)
      describe_blockage(held_locks, wait, holder, /*is_gone=*/false);
  }

  uintptr_t instruction_;
  ThreadGroups others_;
};

void report_wait_after_fork(const Sleepers& sleepers) {
  ThreadGroups lost;
  int count = 0;
  Biographies::for_each_other([&](const ThreadRecord& thread, const Biography& biography) {
    if (!thread.is_lost) return;
    lost.add(thread.id, biography.lost_at, biography.started_at);
    ++count;
  });
  SafeReport::publish(internal::kWaitAfterFork, [&](SafeReport& report) {
    report.message.write("a forked child waits without a timeout, and ");
    count == 1 ? report.message.write("the thread") : report.message.print("the {} threads", count);
    report.message.write(" that could have woken it did not survive the fork");
    sleepers.add_stacks(report, "");
    if (inheritance.fork != nullptr) report.add("forked here", *inheritance.fork);
    for (const auto& group : lost.all()) {
      report.add(group.label(report, "was here at the fork"), group.origin);
      report.add(report.label("thread {} was started here", group.thread), group.started_at);
    }
    report.hint.write(
        is_in_python()
            ? "start workers with multiprocessing's 'spawn' or 'forkserver' method, or fork before "
              "starting threads"
            : "reset the pool or the lock in a pthread_atfork handler for the child, or fork "
              "before starting threads, or only exec in the child");
  });
}

// Where every thread waits to be woken, the process may be meant to idle until it is killed. So
// that is only a warning. Returns whether it has reported an error.
bool report_standstill(const Sleepers& sleepers) {
  const bool holds_lock = !sleepers.held_locks.view().empty();
  const bool is_error =
      !sleepers.can_be_woken && (holds_lock || sleepers.wants_interpreter_lock != 0 ||
                                 sleepers.are_all_in_openmp || !sleepers.is_any_for_wake_up);
  internal::FindingKind kind = internal::kDeadlock;
  if (!is_error) kind.severity = internal::Severity::kWarning;
  const auto fill = [&](SafeReport& report) {
    if (sleepers.wants_interpreter_lock != 0) {
      report.message.print(
          "thread {} waits while it holds Python's interpreter lock, which thread {} needs",
          gettid(), sleepers.wants_interpreter_lock);
      report.hint.write("release the interpreter lock before you wait for another thread");
    } else if (sleepers.are_all_in_openmp) {
      report.message.write(
          "every thread waits inside OpenMP, at a barrier or for a lock, and none is left to end "
          "the wait");
      report.hint.write(
          "every thread of a team must reach the same barriers and work-sharing loops, and none "
          "may enter a critical section or a lock that it is already in");
    } else {
      report.message.write(
          "every thread waits without a timeout, and nothing is left that could wake one");
      report.message.write(sleepers.held_locks.view());
      report.hint.write(
          holds_lock
              ? "release that lock before you wait for another thread"
              : "unless the process is meant to idle until it is killed, look for a wake-up "
                "that came too early or was never sent, or a task that waits for one behind it");
    }
    sleepers.add_stacks(report, report.label("thread {} waits here", gettid()));
  };
  return SafeReport::publish(kind, fill) && is_error;
}

// Ctrl-C could still end the wait, so this is only a warning.
void report_python_standstill(const Sleepers& sleepers, const Holdup& holdup) {
  internal::FindingKind kind = internal::kDeadlock;
  kind.severity = internal::Severity::kWarning;
  SafeReport::publish(kind, [&](SafeReport& report) {
    report.message.print("thread {} waits {}, and no thread is left that could end the wait",
                         holdup.thread, holdup.wait.what);
    report.hint.write(holdup.wait.cure);
    sleepers.add_stacks(report, report.label("thread {} waits here", gettid()), holdup.origin);
  });
}

// Whether the thread waits in a function of the C library that it has already called, and not yet
// left. That is how pthread_once waits for itself.
bool waits_for_own_call(uintptr_t instruction) {
  void* function = nullptr;
  bool is_found = false;
  walk_stack([&](const WalkedFrame& frame) {
    is_found = function != nullptr && frame.function == function && !frame.was_interrupted;
    if (function == nullptr && frame.instruction == instruction) function = frame.function;
    return !is_found;
  });
  return is_found && is_c_library(Module(function));
}

bool report_reentry(uintptr_t instruction) {
  if (is_in_signal_handler(instruction)) {
    return report_unsafe_handler(
        "waits for a one-time initialisation that its own thread is in the middle of", instruction);
  }
  return SafeReport::publish(internal::kDeadlock, [&](SafeReport& report) {
    report.message.write("a one-time initialisation waits for itself to end");
    report.add_own("", instruction);
    report.hint.write("do not use the same once flag inside pthread_once or std::call_once");
  });
}

// Returns whether it has reported an error.
bool find_cause(const Wait& own, uintptr_t instruction, const Request& request,
                const Handlers& handlers) {
  if (has_reported_deadlock()) return true;
  if (const DeadlockSearch search(own); search.has_found()) return search.report(instruction);
  const Wakers wakers(handlers);
  const Sleepers sleepers(own, instruction, wakers);
  if (!sleepers.are_all_asleep) return false;
  if (own.kind == Wait::Kind::kInternalLock && is_in_signal_handler(instruction)) {
    return report_unsafe_handler(
        "waits for a lock inside the C library, which the interrupted code holds", instruction);
  }
  if (waits_for_own_call(instruction)) return report_reentry(instruction);
  const bool starves_python = sleepers.wants_interpreter_lock != 0;
  if (sleepers.can_be_woken && !starves_python && request.seems_stuck && !wakers.has_own() &&
      !has_timer()) {
    if (const Holdup holdup = find_holdup(own.call);
        is_unmet(holdup.wait.need, request.is_run_idle))
      report_python_standstill(sleepers, holdup);
  }
  // No idle server keeps Python's lock from its other threads, even if a signal could end its wait.
  if ((starves_python ? !own.holds_interpreter_lock : sleepers.can_be_woken) ||
      !(request.seems_stuck || starves_python || !sleepers.is_any_for_wake_up)) {
    return false;
  }
  if (!inheritance.has_lost_threads) return !has_timer() && report_standstill(sleepers);
  // A child that idles on an event is usually ended by its parent.
  if (!request.is_run_idle && find_holdup(own.call).wait.kind == PythonWait::Kind::kEvent)
    return false;
  if (checks.fork) report_wait_after_fork(sleepers);
  return false;
}

}  // namespace

void judge_sleep(const Request& request, const ucontext_t& context, const Handlers& handlers) {
  if (!request.call || !request.call->was_interrupted_at(context)) return;
  std::optional<Wait> own = wait_in(gettid(), *request.call);
  if (!own) return;
  own->holds_interpreter_lock = surely_holds_interpreter_lock();
  // The process ends whatever halt_on_error says: it could only hang.
  if (find_cause(*own, internal::instruction_pointer(context), request, handlers)) internal::halt();
}

}  // namespace tensan::checker
