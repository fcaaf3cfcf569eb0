#include "tensan/nightly/project/stages.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "tensan/base/system/thread.h"
#include "tensan/base/text/scan.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/nightly/project/cmake.h"

namespace tensan::nightly {
namespace {

namespace fs = std::filesystem;

// A command by which this program does the work of one stage.
std::string own_command(const Config& config, const char* job, const std::string& subject) {
  return shell_line({fs::read_symlink("/proc/self/exe"), job, config.path, subject});
}

Step build_step(const Config& config, const Build& build) {
  return {.name = build.name + "-build",
          .kind = Kind::kBuild,
          .usual_seconds = build.build_seconds,
          .command = own_command(config, "stage-build", build.name)};
}

Step test_step(const Config& config, const Build& build, Step step) {
  step.kind = Kind::kTests;
  step.tests.folder = build.passing_tests_may_report ? "" : build.folder;
  Words settings = build.environment;
  Words command = {"ctest", "--test-dir", build.folder, "--output-on-failure"};
  Words replay = {"ctest", "--test-dir", build.folder, "-V"};  // A test may pass with a report.
  if (build.is_checked) {
    // The sanitizers explain crashes and overruns better, and the same fault must not count twice.
    // A report goes to its process's own output, so that CTest files it under the right test.
    const Words run = {"tensan", "run", "--heap=off", "--skip=crashes"};
    std::string options = "log_path=stdout";
    if (config.suppressions.contains("tensan"))
      options += fmt::format(R"(:suppressions="{}")", config.suppressions.at("tensan"));
    settings.insert(settings.begin(), "TENSAN_OPTIONS=" + options);
    step.tests.findings = build.folder + "/tensan/findings.jsonl";
    command.insert(command.begin(), {"--json", step.tests.findings, "--"});
    command.insert(command.begin(), run.begin(), run.end());
    if (const char* const program = std::getenv("TENSAN_PROGRAM")) command[0] = program;
    replay.insert(replay.begin(), "--");
    replay.insert(replay.begin(), run.begin(), run.end());
  }
  const auto jobs = static_cast<int>(build.test_jobs_per_cpu * internal::available_cpus());
  extend(command, {"--no-tests=error", "--timeout", fmt::format("{}", build.test_timeout_seconds),
                   "--parallel", std::to_string(std::max(jobs, 1))});
  extend(command, build.ctest_options);
  const std::string prefix = settings.empty() ? "" : "env " + shell_line(settings) + " ";
  step.command = prefix + shell_line(command);
  step.tests.takes_pattern = build.test_command.empty();
  step.tests.command =
      prefix + (step.tests.takes_pattern ? shell_line(replay) + " -R" : build.test_command);
  return step;
}

// Build trees and hidden folders are passed over.
bool has_fuzz_source() {
  constexpr size_t kLargestSourceBytes = size_t{4} << 20;
  fs::recursive_directory_iterator entry(".", fs::directory_options::skip_permission_denied);
  for (std::error_code error; entry != fs::end(entry); ++entry) {
    const fs::path& path = entry->path();
    if (entry->is_directory(error)) {
      if (path.filename().string().starts_with('.') || exists(path / "CMakeCache.txt", error))
        entry.disable_recursion_pending();
    } else if (internal::is_any(path.extension().string(), {".c", ".cc", ".cpp", ".cxx"}) &&
               entry->file_size(error) < kLargestSourceBytes &&
               internal::has(read_bytes(path), "LLVMFuzzerTestOneInput")) {
      return true;
    }
  }
  return false;
}

// Nothing if the project has none. If it cannot be configured, the list is empty, and the stage
// that builds the fuzzers will say why.
std::optional<Words> find_fuzzers(const Config& config, std::string& remark) {
  if (const std::optional<Words>& given = config.fuzzing.targets)
    return given->empty() ? std::nullopt : given;
  if (!exists(fs::path("CMakeLists.txt")) || !has_fuzz_source()) return std::nullopt;
  Words names;
  if (configure(config, config.fuzzing.build).status != 0) return names;
  for (const auto& [name, path] : fuzzers_in(config.fuzzing.build)) names.push_back(name);
  if (!names.empty()) return names;
  remark =
      "the sources have a fuzz target, but no CMake target is linked with libFuzzer; if an "
      "option turns it on, add that to cmake_options under [fuzz] in tensan.toml";
  return std::nullopt;
}

// Calls `read`, and gives any Error a line of the file.
template <class Read>
void at_line(const Config& config, size_t line, const Read& read) {
  try {
    read();
  } catch (const Error& error) {
    config.refuse(line, error.what());
  }
}

}  // namespace

ProjectPlan plan_project(const Config& config) {
  ProjectPlan result;
  Plan& plan = result.plan;
  for (const Build& build : config.builds) {
    add_step(plan, build_step(config, build), {});
    const Step tests = {.name = build.name + "-tests", .usual_seconds = build.test_seconds};
    add_step(plan, test_step(config, build, tests), Words{build.name + "-build"});
    if (build.name == "asan" || build.name == "tsan") result.quick.push_back(tests.name);
  }
  const std::optional<Words> fuzzers = find_fuzzers(config, result.remark);
  if (fuzzers) add_step(plan, build_step(config, config.fuzzing.build), {});
  const Words needs_of_fuzzers = {std::string(kFuzzersBuild) + "-build"};
  if (fuzzers) extend(result.quick, needs_of_fuzzers);

  for (const ExtraStage& stage : config.stages) {
    Words needs = stage.needs;
    if (stage.tests) needs.push_back(stage.tests->name + "-build");
    at_line(config, stage.line, [&] {
      add_step(plan, stage.tests ? test_step(config, *stage.tests, stage.step) : stage.step, needs);
    });
  }
  // They come last, so as to share the time that is really left.
  for (const std::string& name : fuzzers.value_or(Words())) {
    add_step(plan,
             {.name = name,
              .kind = Kind::kFuzz,
              .usual_seconds = config.fuzzing.usual_seconds,
              .command = own_command(config, "stage-fuzz", name)},
             needs_of_fuzzers);
    result.quick.push_back(name);
  }
  for (const Setup& setup : config.setups)
    at_line(config, setup.line, [&] { add_setup(plan, setup.stages, setup.command); });
  if (!config.quick.empty()) {
    at_line(config, config.quick_line, [&] { select_steps(plan, config.quick, {}); });
    result.quick = config.quick;
  }
  return result;
}

}  // namespace tensan::nightly
