#include "tensan/checker/interpose/blas/findings.h"

#include <fmt/format.h>

#include "tensan/checker/interpose/heap/bounds.h"
#include "tensan/checker/interpose/runtime/other_stack.h"
#include "tensan/checker/interpose/runtime/stacks.h"

namespace tensan::checker {

using contracts::Fault;

namespace {

[[gnu::noinline]] bool describe_and_report(const contracts::Call& call,
                                           const contracts::Violation& violation,
                                           const Circumstances& circumstances) {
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
  if (!circumstances.remark.empty()) finding.message += "\n  " + circumstances.remark;
  if (!circumstances.is_proven) finding.kind.severity = internal::Severity::kWarning;
  return report_here(std::move(finding), circumstances.caller);
}

}  // namespace

[[gnu::noinline]] bool report_violation(const contracts::Call& call,
                                        const contracts::Violation& violation,
                                        const Circumstances& circumstances) {
  bool counts = false;
  on_large_stack([&] { counts = describe_and_report(call, violation, circumstances); });
  return counts;
}

[[gnu::noinline]] void report_short_list(const contracts::Call& call, size_t position,
                                         std::string_view name, const void* list, int64_t entries,
                                         contracts::Room room) {
  const OwnWork own_work;
  const bool is_freed = room.state == contracts::Room::State::kFreed;
  internal::Finding finding = {
      .kind = is_freed ? internal::kBlasFreedArray : internal::kBlasShortArray,
      .message = fmt::format(
          "{} argument {} ({}) is a list that needs {} entries; {}", call.name(), position, name,
          entries,
          is_freed ? "it has been freed" : fmt::format("{} bytes are available", room.bytes)),
      .fields = {{"routine", call.signature().routine().name.view()}, {"argument", name}}};
  describe_memory(list, finding);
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

}  // namespace tensan::checker
