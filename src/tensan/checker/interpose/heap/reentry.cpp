#include "tensan/checker/interpose/heap/reentry.h"

#include "tensan/checker/interpose/heap/overruns.h"
#include "tensan/checker/interpose/heap/real_allocator.h"
#include "tensan/checker/interpose/runtime/safe_report.h"
#include "tensan/checker/interpose/runtime/stack_walk.h"
#include "tensan/checker/interpose/runtime/unsafe_handler.h"

namespace tensan::checker {

[[gnu::noinline]] bool examine_reentry(const CallSite& site) {
  if (OwnWork::is_under_way() ||
      (!uses_glibc_heap() && allocator_module().contains(site.return_address))) {
    return true;
  }
  const Module own = Module::own();
  bool is_past_site = false;
  bool is_past_signal = false;
  bool is_callee_ours = false;
  bool has_found_outer = false;
  walk_stack([&](const WalkedFrame& frame) {
    has_found_outer = is_past_site && is_callee_ours && frame.stack_pointer == allocator_entered_at;
    is_past_signal = is_past_signal || (is_past_site && frame.was_interrupted);
    is_past_site = is_past_site || frame.stack_pointer == site.stack_pointer;
    is_callee_ours = own.contains(frame.function);
    return !has_found_outer;
  });
  // If there is no outer call, a signal handler has jumped out of it.
  if (has_found_outer && is_past_signal && checks.hangs) {
    const bool has_overrun = report_overruns(Occasion::kCrash);
    const bool counts = report_unsafe_handler(
        "calls the allocator, and it has interrupted the allocator, which may hold its lock",
        address_of(site.return_address));
    if (counts || has_overrun) halt_if_asked(internal::kUnsafeHandler);
  }
  return has_found_outer;
}

}  // namespace tensan::checker
