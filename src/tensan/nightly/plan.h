// The stages of a run, and which of them this machine takes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tensan::nightly {

// Says how to read a stage's log.
enum class Kind : uint8_t {
  kBuild,  // Runs on every shard that needs it.
  kCheck,
  kTests,     // CTest.
  kFuzz,      // Is told in $FUZZ_SECONDS how long it has.
  kCoverage,  // Ends with the output of `llvm-cov export -summary-only`.
  kMutation,  // ci/mutate.
};

std::string_view to_string(Kind kind);
Kind parse_kind(std::string_view text);  // Throws Error.

struct Step {
  std::string name;
  Kind kind;
  std::vector<size_t> needs;  // Earlier steps, which must pass first.
  double usual_seconds;       // Without the time for fuzzing.
  std::string replay;         // For kTests, a command that runs the test whose name is added to it.
  std::string command;        // For Bash.
  std::vector<std::string> setup;  // Commands that install what it needs, before any stage runs.
};
using Plan = std::vector<Step>;

// Each line has a Step's members up to `command`, in order and tab-separated; `needs` is a
// comma-separated list of names. A setup line instead has "@setup", comma-separated patterns for
// earlier steps, and a command. Throws Error, naming the line.
Plan parse_plan(std::string_view text);

// One flag for each step.
using Selection = std::vector<bool>;

// The steps that match a pattern in `only`, if it has any, and none in `skip`; and what they need.
// Throws Error if a pattern matches nothing.
Selection select_steps(const Plan& plan, std::span<const std::string> only,
                       std::span<const std::string> skip);

// Shares out the selected steps so that the shards take about as long. Every machine comes to the
// same answer.
std::vector<Selection> split_into_shards(const Plan& plan, const Selection& selected, size_t shards,
                                         double fuzz_seconds);

}  // namespace tensan::nightly
