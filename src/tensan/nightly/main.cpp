// tensan-nightly, to which `tensan` hands its commands nightly and fuzz. The stages that build and
// that fuzz are runs of this program too.

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <exception>

#include "tensan/base/text/scan.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/nightly/commands.h"
#include "tensan/nightly/options.h"
#include "tensan/nightly/project/cmake.h"
#include "tensan/nightly/project/fuzzer.h"
#include "tensan/nightly/project/stages.h"
#include "tensan/nightly/publish.h"

namespace tensan::nightly {
namespace {

constexpr double kQuickFuzzSeconds = 8;

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

// In a container without git, GitHub's checkout is an unpacked archive.
std::string find_revision() {
  if (is_on_path("git")) {
    const Finished git =
        run_keeping_output({"sh", "-c", "git describe --always --dirty 2>/dev/null"});
    if (git.status == 0) return std::string(internal::trim(git.output));
  }
  return variable("GITHUB_SHA");
}

// Narrows `only` to the fuzzers. Those that the user named must exist.
void choose_fuzzers(Settings& settings, const std::string& remark) {
  std::vector<std::string_view> names;
  for (const Step& step : settings.plan) {
    if (step.kind == Kind::kFuzz) names.emplace_back(step.name);
  }
  const std::string build = std::string(kFuzzersBuild) + "-build";
  if (names.empty() && std::ranges::count(settings.plan, build, &Step::name) > 0) {
    settings.only = {build};  // It could not be configured, and this stage will say why.
    settings.command = settings.command == Command::kList ? Command::kList : Command::kFuzz;
    return;
  }
  if (names.empty())
    internal::fail("{}", remark.empty() ? "the project has no libFuzzer target" : remark);
  for (const std::string& name : settings.only) {
    if (std::ranges::count(names, name) == 0)
      throw Error(internal::unknown_name("fuzzer", name, names));
  }
  if (settings.only.empty()) settings.only.assign(names.begin(), names.end());
}

void add_plan(Settings& settings, const Config& config, bool is_fuzz) {
  if (!config.builds.empty() && !exists(settings.root / "CMakeLists.txt"))
    internal::fail("{} has no CMakeLists.txt", internal::quote(settings.root.string()));
  ProjectPlan project = plan_project(config);
  settings.plan = std::move(project.plan);
  settings.revision = find_revision();
  settings.replay = config.nightly_command + " --out build/replay --only";
  settings.fuzz_command = config.fuzz_command;
  if (is_fuzz) return choose_fuzzers(settings, project.remark);
  if (!project.remark.empty()) fmt::print(stderr, "tensan: {}\n", project.remark);
  if (settings.is_quick && settings.only.empty()) settings.only = project.quick;
  if (!settings.fuzz_seconds)
    settings.fuzz_seconds = settings.is_quick ? kQuickFuzzSeconds : config.fuzz_seconds;
  if (!settings.budget_seconds && config.budget_minutes)
    settings.budget_seconds = 60 * *config.budget_minutes;
}

int use_input(const Settings& settings, const Config& config) {
  if (settings.only.size() != 1) internal::fail("--replay and --keep take the name of one fuzzer");
  if (settings.command == Command::kKeep) {
    fmt::print("Added {}. Commit it, and every later run will try it.\n",
               add_seed(config, settings.only[0], settings.input).string());
    return 0;
  }
  if (!make_build(config, config.fuzzing.build)) return 1;
  const ScratchFolder scratch;
  write_bytes(scratch / "input", settings.input);
  return Fuzzer(config, settings.only[0], settings.corpus).replay(scratch / "input") ? 0 : 1;
}

int run_command_line(int argc, char** argv) {
  std::optional<Settings> settings = parse_options(argc, argv);
  if (!settings) return 0;
  // The stages inherit both.
  std::filesystem::current_path(settings->root);
  setenv(kCorpusVariable, settings->corpus.c_str(), /*replace=*/1);
  if (settings->command == Command::kMerge) return merge_shards(*settings);

  const Config config = read_config(settings->config);
  add_plan(*settings, config, /*is_fuzz=*/argv[0] == std::string_view("fuzz"));
  switch (settings->command) {
    case Command::kList: return list_stages(*settings);
    case Command::kReplay:
    case Command::kKeep: return use_input(*settings, config);
    default: return run_stages(*settings);
  }
}

int run_program(int argc, char** argv) {
  const std::string_view job = argc > 1 ? argv[1] : "";
  if (job == "nightly" || job == "fuzz") return run_command_line(argc - 1, argv + 1);
  if (argc != 4 || !internal::is_any(job, {"stage-build", "stage-fuzz"}))
    internal::fail("run this program as `tensan nightly` or `tensan fuzz`");
  const Config config = read_config(argv[2]);
  if (job == "stage-build") return make_build(config, config.build_named(argv[3])) ? 0 : 1;
  make_unversioned_folder(variable(kCorpusVariable));
  Fuzzer fuzzer(config, argv[3], variable(kCorpusVariable));
  return fuzzer.fuzz(internal::parse_integer(variable("FUZZ_SECONDS")).value_or(0)) ? 0 : 1;
}

}  // namespace
}  // namespace tensan::nightly

int main(int argc, char** argv) {
  try {
    return tensan::nightly::run_program(argc, argv);
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "tensan: %s\n", error.what());
    return 2;
  }
}
