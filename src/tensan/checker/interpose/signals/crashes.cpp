#include "tensan/checker/interpose/signals/crashes.h"

#include <unwind.h>

#include <utility>

#include "tensan/base/memory.h"
#include "tensan/checker/interpose/blas/activity.h"
#include "tensan/checker/interpose/heap/double_free.h"
#include "tensan/checker/interpose/heap/overruns.h"
#include "tensan/checker/interpose/runtime/other_stack.h"
#include "tensan/checker/interpose/runtime/sanitizers.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/checker/interpose/runtime/signal_stacks.h"
#include "tensan/checker/interpose/runtime/stacks.h"
#include "tensan/checker/interpose/runtime/unsafe_handler.h"
#include "tensan/diag/crash/signal_stack.h"
#include "tensan/diag/embedding.h"

namespace tensan::checker {
namespace {

using internal::SignalEvent;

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

void report_earlier_faults() {
  if (const DoubleFree* const fault = std::exchange(double_free_under_way, nullptr))
    report_double_free(*fault);
  report_overruns(Occasion::kCrash);
}

}  // namespace

void prepare_crash_reports() {
  if (!has_sanitizer_heap()) {
    internal::note_thread_stack({.size_setting = "the stack limit, with ulimit -s"});
    add_signal_stack();
  }
  internal::embedding.may_crash_be_intended = are_reports_held;
  internal::embedding.describe_activity = describe_blas_call;
  internal::embedding.find_related_stack = find_blas_caller;
  internal::embedding.report_earlier_faults = report_earlier_faults;
  if (checks.heap == HeapMode::kCanary && !has_sanitizer_heap()) {
    internal::embedding.wild_access_hint =
        "if the pointer was read from past a heap block, or from a freed one, --heap=guard stops "
        "at that read";
  }
}

void crash(const SignalEvent& event) {
  if (!checks.crashes) internal::die_by(event.signal);
  handled_fault = {};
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
  SignalEvent copy = event;
  tensan_call_on_stack(&copy, report, stack + kReportStackBytes);
}

void hold_reports_if_intended(int signal) {
  hold_reports(signal == SIGABRT && !is_first_process() && find_aborter() != Aborter::kLibrary);
}

bool is_in_abort() { return find_aborter() != Aborter::kNobody; }

}  // namespace tensan::checker
