#include "tests/schedule/stand_ins.h"

#include <unistd.h>

#include <optional>
#include <utility>

#include "tensan/findings/finding.h"
#include "tests/schedule/scheduler.h"
#include "tests/schedule/wrap.h"

namespace tensan::test {
namespace {

using Entry = Scheduler::Entry;
using internal::Finding;

// These two are used only inside an Entry, which hides them from TSan.
std::optional<Texts> caught;
constinit pid_t last_process_under_tsan = 0;

constinit thread_local int team_size = kOpenMpThreads;

bool try_to_catch(const Finding& finding) {
  const Entry scheduler;
  if (!scheduler || !caught) return false;
  caught->push_back(finding.kind.name + ": " + finding.message);
  return true;
}

}  // namespace

void catch_findings() {
  const Entry scheduler;
  caught.emplace();
}

Texts take_findings() {
  const Entry scheduler;
  return std::exchange(*caught, {});
}

void pretend_that_tsan_loses_children() {
  const Entry scheduler;
  last_process_under_tsan = getpid();
}

// NOLINTBEGIN(readability-identifier-naming)

// The OpenMP runtime's own locks and threads cannot be scheduled, so it is never started.
WRAP(omp_get_max_threads, int) { return Entry() ? team_size : __real_omp_get_max_threads(); }

WRAP(omp_set_num_threads, void, int threads) {
  Entry() ? void(team_size = threads) : __real_omp_set_num_threads(threads);
}

// internal::report and internal::report_with_thread_stacks.
WRAP(_ZN6tensan8internal6reportERKNS0_12BasicFindingINS0_5OwnedEEE, void, const Finding& finding) {
  if (try_to_catch(finding)) return;
  __real__ZN6tensan8internal6reportERKNS0_12BasicFindingINS0_5OwnedEEE(finding);
}

WRAP(_ZN6tensan8internal25report_with_thread_stacksERKNS0_12BasicFindingINS0_5OwnedEEE, void,
     const Finding& finding) {
  if (try_to_catch(finding)) return;
  __real__ZN6tensan8internal25report_with_thread_stacksERKNS0_12BasicFindingINS0_5OwnedEEE(finding);
}

// internal::tsan_lost_this_child.
WRAP(_ZN6tensan8internal20tsan_lost_this_childEv, bool) {
  const Entry scheduler;
  return __real__ZN6tensan8internal20tsan_lost_this_childEv() ||
         (scheduler && last_process_under_tsan != 0 && last_process_under_tsan != getpid());
}

// NOLINTEND(readability-identifier-naming)

}  // namespace tensan::test
