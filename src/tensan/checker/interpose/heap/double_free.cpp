#include "tensan/checker/interpose/heap/double_free.h"

#include "tensan/checker/interpose/runtime/safe_report.h"

namespace tensan::checker {

[[gnu::noinline]] bool report_double_free(const DoubleFree& fault) {
  return SafeReport::publish(internal::kUseAfterFree, [&](SafeReport& report) {
    report.message.print("a heap block of {} bytes is freed or resized, but it was freed before",
                         fault.block.size_bytes);
    report.add_own("", address_of(fault.site.return_address));
    report.add("freed here", fault.freed_at);
    report.add("allocated here", fault.block.allocated_at);
  });
}

}  // namespace tensan::checker
