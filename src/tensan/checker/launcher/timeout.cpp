#include "tensan/checker/launcher/timeout.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/system/process_tree.h"
#include "tensan/base/text/text.h"
#include "tensan/checker/launcher/witness.h"
#include "tensan/diag/options_internal.h"

namespace tensan::checker {
namespace {

bool has_timeout_signal(const std::string& mask) {
  return (std::strtoull(mask.c_str(), nullptr, 16) >> (timeout_signal() - 1)) % 2 == 1;
}

bool can_answer(internal::Descendant& process) {
  const auto accepts = [](internal::ProcessStatus& thread) {
    return !has_timeout_signal(thread["SigBlk"]);
  };
  std::vector<internal::ProcessStatus> threads = internal::threads_of(process.id);
  return has_timeout_signal(process.status["SigCgt"]) && std::ranges::any_of(threads, accepts);
}

}  // namespace

void end_hung_processes(Collector& collector) {
  constexpr double kTimeoutsForAnswers = 3;
  uint32_t asked = 0;
  std::string silent;
  for (internal::Descendant& process : internal::descendants(Witness::process())) {
    if (can_answer(process) && internal::sys::kill(process.id, timeout_signal()) == 0) {
      ++asked;
      internal::sys::kill(process.id, SIGCONT);
    } else {
      silent += fmt::format("\n  process {} {}, {}", process.id,
                            internal::quote(process.status["Name"]), process.status["State"]);
    }
  }
  const internal::Deadline deadline(kTimeoutsForAnswers * internal::report_timeout_seconds());
  while (collector.board().hang_reports < asked && !deadline.passed()) collector.relay(10);
  internal::kill_descendants(
      internal::Deadline(internal::report_timeout_seconds()), [&] { collector.relay(5); },
      Witness::process());
  if (silent.empty() && asked > 0 && collector.board().hang_reports >= asked) return;
  collector.report(internal::kHang,
                   fmt::format("the program was still running after the timeout of {:g} s, and not "
                               "all of it gave its stacks{}",
                               collector.board().timeout_s, silent),
                   "a process cannot if it is statically linked, blocks every signal, or was "
                   "started without our environment");
}

}  // namespace tensan::checker
