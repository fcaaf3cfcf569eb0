#include "tensan/preload/blas/findings.h"

#include <fmt/core.h>

#include "tensan/preload/heap/bounds.h"
#include "tensan/preload/support/stacks.h"

namespace tensan::preload {

using contracts::Fault;

[[gnu::noinline]] void report_violation(const contracts::Call& call,
                                        const contracts::Violation& violation) {
  const OwnWork own_work;
  internal::Finding finding = {
      .kind = kind_of(violation.fault),
      .message = describe(call, violation),
      .hint = hint(call, violation),
      .fields = {{"routine", call.signature().routine().name.view()},
                 {"argument", call.argument(violation.argument).name.view()}}};
  if (violation.fault == Fault::kShortArray || violation.fault == Fault::kFreedArray) {
    describe_memory(call.address(violation.argument), finding);
  }
  if (call.has_returned())
    finding.message += "\n  its extent depends on a result, so the call has already been made";
  report_here(std::move(finding));
}

[[gnu::noinline]] void report_illegal_layout(const contracts::Call& call, int layout) {
  const OwnWork own_work;
  report_here(
      {.kind = internal::kBlasBadArgument,
       .message = fmt::format(
           "{} argument 1 (layout) must be {} for row-major or {} for column-major, got {}",
           call.name(), contracts::kRowMajor, contracts::kColumnMajor, layout),
       .fields = {{"routine", call.signature().routine().name.view()}, {"argument", "layout"}}});
}

}  // namespace tensan::preload
