// A project's tensan.toml. docs/nightly.md describes the file for users.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tensan/nightly/plan.h"

namespace tensan::nightly {

using Words = std::vector<std::string>;

// One way to configure, build and test the project.
struct Build {
  std::string name;
  std::string folder = "build/tensan/{}";
  std::string preset = {};
  Words sanitizers = {};
  Words cmake_options = {};
  Words targets = {};          // If empty, the project's default ones.
  Words uninstrumented = {};   // Patterns for the targets that need not have the sanitizers.
  bool is_left_alone = false;  // Whether its preset has the whole set-up, and we add nothing.
  double build_seconds = 900;

  bool is_checked = false;  // Whether the tests run under `tensan run`.
  Words ctest_options = {};
  Words environment = {};
  bool passing_tests_may_report = false;
  double test_jobs_per_cpu = 0;  // 0 runs one test at a time, which every project allows.
  double test_timeout_seconds = 1500;
  double test_seconds = 900;
  std::string test_command = {};  // Runs the test whose name is added to it.
};

struct Fuzzing {
  Build build;
  std::optional<Words> targets = {};  // If unset, they are discovered.
  Words options = {};
  std::string seeds = "fuzz/corpus/{}";
  double longest_input_bytes = 0;
  double usual_seconds = 60;  // Apart from the fuzzing itself.
};

struct ExtraStage {
  Step step;
  Words needs;
  std::optional<Build> tests;  // If set, it runs more of that build's tests.
  size_t line = 0;
};

struct Setup {
  Words stages;
  std::string command;
  size_t line = 0;
};

struct Config {
  // Throws Error, which names the file and the line.
  [[noreturn]] void refuse(size_t line, const std::string& problem) const;

  const Build& build_named(const std::string& name) const;

  std::filesystem::path path;  // Empty if the project has no such file.
  std::vector<Build> builds;
  Fuzzing fuzzing;
  std::vector<ExtraStage> stages;
  std::vector<Setup> setups;
  std::map<std::string, std::string> suppressions;  // Absolute paths, by tool.
  Words quick;
  size_t quick_line = 0;
  std::optional<double> budget_minutes;
  std::optional<double> fuzz_seconds;

  // How the reports tell a user to start these two.
  std::string nightly_command = "tensan nightly";
  std::string fuzz_command = "tensan fuzz";
};

// The name of the build in which the fuzzers are.
inline constexpr const char* kFuzzersBuild = "fuzzers";

// An empty path gives the defaults. Relative paths in the file start at the working folder.
// Throws Error.
Config read_config(const std::filesystem::path& path);

// Replaces each "{}".
std::string with_name(std::string text, std::string_view name);

}  // namespace tensan::nightly
