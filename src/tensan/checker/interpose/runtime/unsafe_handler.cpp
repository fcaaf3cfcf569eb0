#include "tensan/checker/interpose/runtime/unsafe_handler.h"

#include <csignal>
#include <cstring>

#include "tensan/checker/interpose/runtime/stack_walk.h"

namespace tensan::checker {

[[gnu::noinline]] bool report_unsafe_handler(std::string_view deed, uintptr_t instruction,
                                             StackId taken_at) {
  const HandledFault fault = handled_fault;
  return SafeReport::publish(internal::kUnsafeHandler, [&](SafeReport& report) {
    if (fault.signal == 0) {
      report.message.print("a signal handler {}", deed);
      report.add_handler(instruction, "the signal interrupted this");
      report.hint.write(
          "in the handler, only set a flag or write to a pipe, and do the work outside it; or "
          "block the signal, and take it with sigwait");
    } else {
      report.message.print("the handler for SIG{} {}", sigabbrev_np(fault.signal), deed);
      const char* const first = sigabbrev_np(fault.first_signal);
      report.add_handler(instruction, report.label("the first fault, SIG{}, was here", first),
                         fault.depth);
      advise_on_crash_handlers(report);
    }
    report.add("the lock was taken here", {taken_at});
  });
}

void advise_on_crash_handlers(SafeReport& report) {
  report.hint.write(
      "fix the first fault too; a crash handler may call only async-signal-safe functions, such "
      "as write and _exit, and must restore SIG_DFL before it raises the signal or aborts");
}

bool is_in_signal_handler(uintptr_t instruction) {
  bool has_begun = false;
  bool is_found = false;
  walk_stack([&](const WalkedFrame& frame) {
    is_found = has_begun && frame.was_interrupted;
    has_begun = has_begun || frame.instruction == instruction;
    return !is_found;
  });
  return is_found;
}

}  // namespace tensan::checker
