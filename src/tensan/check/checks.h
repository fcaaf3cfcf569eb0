// The checks. Each reports what it finds, and returns if that was suppressed.
#pragma once

#include <array>
#include <string_view>

#include "tensan/base/random.h"
#include "tensan/check/case.h"
#include "tensan/check/subject.h"
#include "tensan/diag/options.h"

namespace tensan::internal {

// What the checks of one case share.
struct Trial {
  const Subject& subject;
  const Case& source;
  double timeout_s;

  // Names the call that is about to run, for a report that cannot name it itself.
  // `threads` is 0 unless the check has chosen how many it gets.
  void (*announce)(const OpCall& call, int threads);

  // A check calls this once it has what it needs to find a fault in this case.
  void note_exercised() const { is_exercised = true; }
  mutable bool is_exercised = false;
};

void check_bounds(const Trial& trial);
void check_operands(const Trial& trial);
void check_garbage(const Trial& trial);
void check_values(const Trial& trial);
void check_gradients(const Trial& trial);
void check_in_place(const Trial& trial);
void check_threads(const Trial& trial);
void check_schedulers(const Trial& trial);
void check_invalid_arguments(const Trial& trial);
void check_allocation_failures(const Trial& trial);

// Why a check does not apply to an operator. Empty if it does.
inline std::string_view lacks_gradient(const OpRecord& record) {
  return record.gradient == nullptr ? "the record has no gradient" : "";
}
inline std::string_view lacks_in_place(const OpRecord& record) {
  return !record.in_place ? "the record is not in_place" : "";
}
inline std::string_view lacks_arguments(const OpRecord& record) {
  const bool has_none =
      record.inputs.empty() && record.params.empty() && record.sample_invalid == nullptr;
  return has_none ? "the operator takes none" : "";
}

struct Check {
  std::string_view name;
  void (*run)(const Trial& trial);
  int period;  // Small cases get it in one round of this many.
  std::string_view needs = "that the kernel accepts";  // To test anything; it follows "a case".
  std::string_view (*why_not)(const OpRecord& record) = nullptr;
};

// In order: a fault in memory would otherwise be reported as the wrong result that it leads to.
inline constexpr std::array kChecks = {
    Check{"bounds", check_bounds, 1},
    Check{"operands", check_operands, 2},
    Check{"garbage", check_garbage, 1},
    Check{"values", check_values, 1, "with an output that is not NaN"},
    Check{"gradients", check_gradients, 1,
          "in which a gradient could be compared with finite differences: its real inputs must be "
          "0 or from 1e-9 to 1e4 in size, and accepted when moved a little",
          lacks_gradient},
    Check{"in-place", check_in_place, 2, "with an output of an input's shape and dtype",
          lacks_in_place},
    Check{"threads", check_threads, 16},
    Check{"schedulers", check_schedulers, 8},
    Check{"arguments", check_invalid_arguments, 16, "that is small and not empty", lacks_arguments},
    Check{"allocations", check_allocation_failures, 64},
};

// While this one is chosen, the runs of the others are held to their bounds too.
inline constexpr size_t kBounds = 0;

// Parts that other checks use too.

// Reports outputs that depend on the memory around the operands.
void check_reads_stay_inside(const Subject& subject);

// What is wrong with these outputs, if anything. `circumstance` says how they came about.
std::optional<Finding> judge_values(const Subject& subject, const Arrays& outputs,
                                    std::string_view circumstance = "");

// Runs the call through the current engine, on copies of its inputs with the same strides. After
// the outputs come the gradients, if there are any. `calls` such runs are pushed before any is
// waited for.
std::vector<Outcome> run_on_engine(const Subject& subject, int calls = 1);

// An engine of the audit's own, made on first use. It is never destroyed, since a kernel may keep a
// tensor.
Engine& audit_engine(std::string_view settings, double timeout_s);

}  // namespace tensan::internal
