// The checks. Each reports what it finds, and returns if that was suppressed.
#pragma once

#include <array>
#include <string_view>

#include "tensan/check/case.h"
#include "tensan/check/subject.h"
#include "tensan/diag/options.h"
#include "tensan/diag/random.h"

namespace tensan::internal {

// What the checks of one case share.
struct Trial {
  const Subject& subject;
  const Case& source;
  double timeout_s;

  // Names the call that is about to run, for a report that cannot name it itself.
  void (*announce)(const OpCall& call);
};

void check_bounds(const Trial& trial);
void check_operands(const Trial& trial);
void check_garbage(const Trial& trial);
void check_values(const Trial& trial);
void check_gradients(const Trial& trial);
void check_in_place(const Trial& trial);
void check_schedulers(const Trial& trial);
void check_invalid_arguments(const Trial& trial);
void check_allocation_failures(const Trial& trial);

struct Check {
  std::string_view name;
  void (*run)(const Trial& trial);
  int period;  // Small cases get it in one round of this many.
};

// In order: a fault in memory would otherwise be reported as the wrong result that it leads to.
inline constexpr std::array kChecks = {
    Check{"bounds", check_bounds, 1},
    Check{"operands", check_operands, 2},
    Check{"garbage", check_garbage, 1},
    Check{"values", check_values, 1},
    Check{"gradients", check_gradients, 1},
    Check{"in-place", check_in_place, 2},
    Check{"schedulers", check_schedulers, 8},
    Check{"arguments", check_invalid_arguments, 16},
    Check{"allocations", check_allocation_failures, 64},
};

// While this one is chosen, the runs of the others are held to their fences too.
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
// tensor. `settings` must be a literal.
Engine& audit_engine(std::string_view settings, double timeout_s);

}  // namespace tensan::internal
