// The check that a kernel holds up with more threads than this machine would give it.

#include <fmt/format.h>

#include <algorithm>

#include "tensan/base/system/thread.h"
#include "tensan/check/checks.h"
#include "tensan/check/team.h"

namespace tensan::internal {
namespace {

// An odd thread count, larger than the usual sizes of fixed per-thread tables.
int widest_team() { return std::clamp((2 * available_cpus()) + 1, 131, 1023); }

}  // namespace

void check_threads(const Trial& trial) {
  const Subject& usual = trial.subject;
  if (usual.results() == nullptr) return;
  trial.note_exercised();
  const Outcome usual_gradient = usual.has_gradients() ? usual.run_sample_gradient() : Outcome();

  Subject subject = usual;
  for (const int threads : {kNarrowTeam, widest_team()}) {
    subject.team =
        &audit_engine(fmt::format("engine=threaded:workers={}", threads), trial.timeout_s);
    trial.announce(subject.call, threads);
    const std::string circumstance = fmt::format("on {} threads, ", threads);
    const Outcome outcome = subject.run(subject.record.kernel, {.guard_side = GuardSide::kEnd});
    if (outcome.error) {
      return report(subject.finding(kWrongResult, subject.record.kernel,
                                    circumstance + "the kernel fails: " + *outcome.error));
    }
    // Allow rounding differences here. Bitwise equality is tested by the schedulers check.
    if (first_difference(outcome.arrays, *usual.results())) {
      if (const auto finding = judge_values(usual, outcome.arrays, circumstance))
        return report(*finding);
    }
    if (!subject.has_gradients() || usual_gradient.error) continue;
    const Outcome gradient = subject.run_sample_gradient({.guard_side = GuardSide::kEnd});
    if (gradient.error || first_difference(gradient.arrays, usual_gradient.arrays))
      check_gradients({subject, trial.source, trial.timeout_s, trial.announce});
  }
}

}  // namespace tensan::internal
