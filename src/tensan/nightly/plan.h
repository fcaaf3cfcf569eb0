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
  kMutation,  // Ends with "caught N of M", after a diff for each survivor.
};

std::string_view to_string(Kind kind);
Kind parse_kind(std::string_view text);  // Throws Error.

// For a stage of Kind::kTests.
struct TestDetails {
  std::string command = {};    // Runs the test whose name is added to it.
  bool takes_pattern = false;  // Whether that name must be given as a regular expression.
  std::string folder = {};    // If set, the output of passing tests is read from CTest's log there.
  std::string findings = {};  // If set, where `tensan run` writes its JSON.
};

// For a stage of Kind::kCoverage.
struct CoverageFloor {
  std::string root = {};  // The figures are given for each folder in this one.
  double line_percent = 0;
  double branch_percent = 0;
};

struct Step {
  std::string name = {};
  Kind kind = Kind::kCheck;
  std::vector<size_t> needs = {};  // Earlier steps, which must pass first.
  double usual_seconds = 0;        // Without the time for fuzzing.
  std::string command = {};        // For Bash.
  std::vector<std::string> setup =
      {};  // Commands that install what it needs, before any stage runs.
  TestDetails tests = {};
  CoverageFloor coverage = {};
};
using Plan = std::vector<Step>;

// Throws Error if its name is taken, or if one of `needs` does not name an earlier step.
void add_step(Plan& plan, Step step, std::span<const std::string> needs);

// Throws Error if a pattern matches no step.
void add_setup(Plan& plan, std::span<const std::string> patterns, const std::string& command);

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
