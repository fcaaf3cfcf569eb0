#include "tensan/checker/interpose/signals/answers.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/checker/interpose/blas/activity.h"
#include "tensan/checker/interpose/heap/overruns.h"
#include "tensan/checker/interpose/runtime/other_stack.h"
#include "tensan/checker/interpose/runtime/sanitizers.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/checker/interpose/runtime/stacks.h"
#include "tensan/checker/interpose/signals/actions.h"
#include "tensan/checker/interpose/signals/transfers.h"
#include "tensan/checker/interpose/waits/sleep.h"
#include "tensan/checker/interpose/waits/standoff.h"
#include "tensan/diag/crash/interrupt.h"
#include "tensan/diag/crash/thread_stacks.h"
#include "tensan/diag/embedding.h"
#include "tensan/diag/unwind/folded_stack.h"

namespace tensan::checker {
namespace {

constinit std::atomic<int> answers_under_way{0};

sigset_t all_but_faults() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int fatal : internal::kFatalSignals) sigdelset(&signals, fatal);
  return signals;
}

bool read_sleeping_thread(pid_t thread, internal::FoldedStack& native,
                          internal::ScriptStack& script) {
  const ThreadRecord* const record = all_threads.find_live(thread);
  if (record == nullptr) return false;
  const Origin origin = keep_origin_of(*record, internal::BlockedCall::of(thread));
  for (void* const address : kept_stacks.frames(origin.native)) native.add(address, 0);
  read_kept_python_stack(origin.script, script);
  return origin.native != 0;
}

void report_timeout(const ucontext_t& context) {
  report_overruns(Occasion::kTimeout);
  internal::FixedText<1024> message;
  message.print("'{}' is still running after the timeout of {:g} s", program_invocation_short_name,
                board()->timeout_s);
  describe_blas_call(message);
  internal::print_with_all_stacks({.kind = internal::kHang, .message = message.view()}, context);
  ++board()->answers;
  // Stop here until the launcher kills us. Running on could disturb processes that have
  // yet to answer.
  while (true) sigsuspend(&context.uc_sigmask);
}

Handlers programs_handlers() {
  Handlers handlers = {};
  for (int signal = 1; signal < NSIG; ++signal)
    handlers[static_cast<size_t>(signal)] = programs_handler(signal);
  return handlers;
}

void answer(const Request& request, const ucontext_t& context) {
  StandoffForm& form = board()->standoff;
  switch (request.kind) {
    case Request::Kind::kTimeout: return report_timeout(context);
    case Request::Kind::kStacks:
      internal::list_threads(context);
      ++board()->answers;
      return;
    case Request::Kind::kAsleep: return judge_sleep(request, context, programs_handlers());
    case Request::Kind::kTestify:
      form.testimony = testify(request, programs_handlers());
      ++form.answers;
      return;
    case Request::Kind::kStandoff:
      form.counts = report_standoff(request, form, context);
      ++form.answers;
      return;
  }
}

// The signal is ignored by default, so any that is not a request goes unnoticed.
void on_request_signal(int /*signal*/, siginfo_t* info, void* context) {
  const OwnWork own_work;
  ucontext_t& interrupted = *static_cast<ucontext_t*>(context);
  const std::optional<Request> request = board()->requests.find(*info);
  ++answers_under_way;
  if (request) on_large_stack([&] { answer(*request, interrupted); });
  --answers_under_way;
  internal::resume_after_signal(interrupted, request ? request->call : std::nullopt);
}

void on_handled_request_signal(int signal, siginfo_t* info, void* context) {
  if (!board()->requests.find(*info))
    return call_wrapped_handler(wrapped_action(signal),
                                {signal, info, static_cast<ucontext_t*>(context)});
  const sigset_t others = all_but_faults();
  TENSAN_SYSCALL(rt_sigprocmask, SIG_BLOCK, &others, nullptr, sizeof(uint64_t));
  on_request_signal(signal, info, context);
}

// The terminal signals the whole process group, so the launcher may not have had its signal yet.
bool is_request_for_stacks(const siginfo_t& info) {
  constexpr double kPatienceSeconds = 2;
  constexpr uint32_t kRounds = 3;
  const Board& shared = *board();
  const pid_t sender = info.si_code <= 0 ? info.si_pid : 0;
  const uint32_t first_round = shared.rounds;
  const internal::Deadline deadline(kPatienceSeconds);
  for (; sender != getpid() && shared.is_launcher_listening(); internal::pause_briefly()) {
    const bool is_last_look = shared.rounds - first_round >= kRounds || deadline.passed();
    if (shared.quits.is_recent(sender, shared.launcher_id)) return true;
    if (is_last_look) break;
  }
  return false;
}

void on_quit(int signal, siginfo_t* info, void* context) {
  const OwnWork own_work;
  if (!is_request_for_stacks(*info)) internal::die_by(signal);
  internal::resume_after_signal(*static_cast<ucontext_t*>(context), std::nullopt);
}

// Under a sanitizer we cannot move to a large stack, so we stay on the thread's own.
struct sigaction unnoticed(SignalHandler handler) {
  struct sigaction action = {};
  action.sa_sigaction = handler;
  action.sa_mask = all_but_faults();
  action.sa_flags = SA_SIGINFO | SA_RESTART | (has_sanitizer_heap() ? 0 : SA_ONSTACK);
  return action;
}

// ppoll unblocks the signal for one delivery only, so a second one that is pending, which is the
// program's, stays so.
void deliver_request(const siginfo_t& info) {
  uint64_t blocked = 0;
  TENSAN_SYSCALL(rt_sigprocmask, SIG_BLOCK, nullptr, &blocked, sizeof blocked);
  blocked &= ~(uint64_t{1} << (kRequestSignal - 1));
  timespec no_wait = {};
  TENSAN_SYSCALL(rt_tgsigqueueinfo, getpid(), gettid(), kRequestSignal, &info);
  TENSAN_SYSCALL(ppoll, nullptr, 0, &no_wait, &blocked, sizeof blocked);
}

// A thread that is just leaving sigwait looks as if it accepted signals, and so may be sent a
// request that its next sigwait takes. The handler is given that one, and the program is not.
template <class Wait>
int wait_for_programs_signal(siginfo_t* given_info, const Wait& wait) {
  while (true) {
    siginfo_t own_info;
    siginfo_t& info = given_info != nullptr ? *given_info : own_info;
    const int signal = wait(&info);
    const bool is_ours =
        signal == kRequestSignal && board() != nullptr &&
        (board()->requests.find(info) || (answers_under_way > 0 && info.si_pid == getpid()));
    if (!is_ours) return signal;
    deliver_request(info);
  }
}

}  // namespace

void answer_launcher() {
  internal::embedding.read_sleeping_thread = read_sleeping_thread;
  internal::embedding.note_interrupted_call = note_interrupted_call;
  intercept(kRequestSignal, {unnoticed(on_request_signal), on_handled_request_signal});
  intercept(SIGQUIT, {unnoticed(on_quit)});
}

}  // namespace tensan::checker

using tensan::checker::wait_for_programs_signal;

TENSAN_EXPORT int sigwaitinfo(const sigset_t* signals, siginfo_t* info) {
  return wait_for_programs_signal(
      info, [&](siginfo_t* found) { return TENSAN_NEXT(sigwaitinfo)(signals, found); });
}

TENSAN_EXPORT int sigtimedwait(const sigset_t* signals, siginfo_t* info, const timespec* limit) {
  return wait_for_programs_signal(
      info, [&](siginfo_t* found) { return TENSAN_NEXT(sigtimedwait)(signals, found, limit); });
}

TENSAN_EXPORT int sigwait(const sigset_t* signals, int* signal) {
  if (sigismember(signals, tensan::checker::kRequestSignal) != 1)
    return TENSAN_NEXT(sigwait)(signals, signal);
  int found = 0;
  while ((found = sigwaitinfo(signals, nullptr)) < 0) {
    if (errno != EINTR) return errno;
  }
  *signal = found;
  return 0;
}
