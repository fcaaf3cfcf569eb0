// The audit's checks. Each reports what it finds, and returns if the report does not end the
// process (for example, because it is suppressed).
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

  // Records the call that is about to run, for reports such as a sanitizer's that cannot name it.
  // `threads` is 0 unless the check has chosen the kernel's thread count.
  void (*announce)(const OpCall& call, int threads);

  // A check calls this once it knows that this case really tests something.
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
  int period;  // Small cases get this check once every `period` rounds.
  // What a case must be like for the check to test anything. In messages it follows "a case".
  std::string_view needs = "that the kernel accepts";
  std::string_view (*why_not)(const OpRecord& record) = nullptr;
};

// Memory checks come first. Otherwise a memory error would be reported as the wrong result
// that it causes.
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

// The index of the bounds check. While it is chosen, the other checks' runs are bounds-checked too.
inline constexpr size_t kBounds = 0;
inline constexpr size_t kValues = 3;
static_assert(kChecks[kBounds].name == "bounds" && kChecks[kValues].name == "values");

// Parts that other checks use too.

// Reports outputs that depend on the memory around the operands.
void check_reads_stay_inside(const Subject& subject);

// What is wrong with these outputs, if anything. `circumstance` says how they came about.
std::optional<Finding> judge_values(const Subject& subject, const Arrays& outputs,
                                    std::string_view circumstance = "");

// Runs the call through the current engine, on copies of its inputs with the same strides. Each
// outcome holds the outputs and then any gradients. The call is pushed `calls` times before
// the first wait.
std::vector<Outcome> run_on_engine(const Subject& subject, int calls = 1);

// Waits for all tasks, and discards the errors of any that nobody waited for.
void drain_engine();

// An engine of the audit's own, made on first use. It is never destroyed, since a kernel may keep a
// tensor.
Engine& audit_engine(std::string_view settings, double timeout_s);

}  // namespace tensan::internal
