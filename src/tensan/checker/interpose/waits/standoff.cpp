#include "tensan/checker/interpose/waits/standoff.h"

#include <unistd.h>

#include "tensan/base/arch/context.h"
#include "tensan/checker/interpose/waits/python_waits.h"
#include "tensan/checker/interpose/waits/thread_groups.h"
#include "tensan/diag/crash/interrupt.h"

namespace tensan::checker {

Testimony testify(const Request& request, Handlers handlers) {
  handlers[SIGCHLD] = nullptr;  // The launcher knows that no child can end.
  const Wakers wakers(handlers);
  Testimony testimony = {.need = find_holdup(request.call).wait.need};
  if (wakers.default_interrupt) testimony.waker = Waker::kKeyboardInterrupt;
  if (wakers.has_own()) testimony.waker = Waker::kHandler;
  if (has_timer()) testimony.waker = Waker::kTimer;
  return testimony;
}

bool report_standoff(const Request& request, const StandoffForm& form, const ucontext_t& context) {
  ThreadGroups others;
  internal::ThreadLister threads;
  while (const pid_t thread = threads.next()) {
    const ThreadRecord* const record = thread != gettid() ? all_threads.find_live(thread) : nullptr;
    if (record != nullptr)
      others.add(thread, keep_origin_of(*record, internal::BlockedCall::of(thread)));
  }
  internal::FindingKind kind = internal::kDeadlock;
  if (!form.is_error) kind.severity = internal::Severity::kWarning;
  return SafeReport::publish(kind, [&](SafeReport& report) {
    report.message.write(form.message.data());
    const bool is_leader = form.hint[0] != '\0';
    const Holdup holdup = is_leader ? find_holdup(request.call) : Holdup();
    if (holdup.wait.need == Need::kCertain)
      report.message.print("\n  thread {} waits {}", holdup.thread, holdup.wait.what);
    report.hint.write(holdup.wait.kind == PythonWait::Kind::kLock ? holdup.wait.cure
                                                                  : form.hint.data());
    others.add_waits(report, holdup.origin, [&] {
      report.add_own(report.label("thread {} waits here", gettid()),
                     internal::instruction_pointer(context));
    });
  });
}

}  // namespace tensan::checker
