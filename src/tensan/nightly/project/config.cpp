#include "tensan/nightly/project/config.h"

#include <algorithm>
#include <array>

#include "tensan/base/text/scan.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/files/text_file.h"
#include "tensan/nightly/project/table_reader.h"

namespace tensan::nightly {
namespace {

constexpr size_t kLargestConfigBytes = size_t{1} << 20;
constexpr auto kSanitizers = std::to_array<std::string_view>({"address", "undefined", "thread"});

void require_plain_name(const TableReader& table, std::string_view key, const std::string& name) {
  const auto is_plain = [](char letter) {
    return internal::is_word_part(letter) || letter == '-' || letter == '.' || letter == '+';
  };
  if (!std::ranges::all_of(name, is_plain) || name.starts_with('.') || name.starts_with('-'))
    table.refuse(key, "expected a name of letters, digits, _ and -, got " + internal::quote(name));
}

void read_test_keys(TableReader& table, Build& build) {
  table.read("ctest_options", build.ctest_options);
  table.read("environment", build.environment);
  for (const std::string& setting : build.environment) {
    const std::string_view name = internal::before(setting, "=");
    if (name.empty() || name == setting || !std::ranges::all_of(name, internal::is_word_part))
      table.refuse("environment", "expected NAME=VALUE, got " + internal::quote(setting));
  }
  table.read("passing_tests_may_report", build.passing_tests_may_report);
  table.read("test_jobs_per_cpu", build.test_jobs_per_cpu);
  table.read("test_timeout_seconds", build.test_timeout_seconds);
  table.read("test_command", build.test_command);
}

// These keys may be at the top of the file too, where they apply to every build.
void read_build_keys(TableReader& table, Build& build) {
  table.read("folder", build.folder);
  table.read("preset", build.preset);
  table.read("cmake_options", build.cmake_options);
  table.read("build_targets", build.targets);
  table.read("uninstrumented", build.uninstrumented);
  table.read("leave_preset_alone", build.is_left_alone);
  table.read("build_seconds", build.build_seconds);
  table.read("test_seconds", build.test_seconds);
  read_test_keys(table, build);
}

Build read_build(TableReader& table, const std::string& name, Build build) {
  static const std::map<std::string, Words> kUsualSanitizers = {
      {"asan", {"address"}},
      {"ubsan", {"undefined"}},
      {"tsan", {"thread"}},
      {kFuzzersBuild, {"address", "undefined"}}};
  build.name = name;
  build.is_checked = name == "plain";
  read_build_keys(table, build);
  table.read("under_tensan_run", build.is_checked);
  if (!table.read("sanitizers", build.sanitizers)) {
    if (kUsualSanitizers.contains(name)) {
      build.sanitizers = kUsualSanitizers.at(name);
    } else if (!build.is_checked && build.preset.empty()) {
      table.refuse("sanitizers", "say which sanitizers the build " + name + " has, under [build." +
                                     name + "]; it may be []");
    }
  }
  if (std::ranges::count(build.sanitizers, "address") > 0 &&
      std::ranges::count(build.sanitizers, "thread") > 0)
    table.refuse("sanitizers", "address and thread cannot be in one build");
  for (const std::string& each : build.sanitizers) {
    if (std::ranges::count(kSanitizers, each) == 0)
      table.refuse("sanitizers", internal::unknown_name("sanitizer", each, kSanitizers));
  }
  for (std::string* text : {&build.folder, &build.preset, &build.test_command})
    *text = with_name(*text, name);
  if (build.is_left_alone && build.preset.empty())
    table.refuse("leave_preset_alone", "the build " + name + " has no preset to leave alone");
  return build;
}

void read_builds(TableReader& top, const Build& shared, Config& config) {
  Words names;
  if (!top.read("builds", names)) names = {"asan", "ubsan", "tsan", "plain"};
  TableReader tables = top.table("build");
  for (const std::string& name : names) {
    require_plain_name(top, "builds", name);
    TableReader table = tables.table(name);
    const Build build = read_build(table, name, shared);
    table.finish();
    if (name == kFuzzersBuild ||
        std::ranges::count(config.builds, build.folder, &Build::folder) > 0)
      top.refuse("builds",
                 "the build " + name + " needs a name and a folder of its own; use {} in `folder`");
    config.builds.push_back(build);
  }
  tables.finish("build (they are listed in `builds`)");
}

void read_fuzzing(TableReader table, const Build& shared, Config& config) {
  Fuzzing& fuzzing = config.fuzzing;
  fuzzing.build = read_build(table, kFuzzersBuild, shared);
  table.read("targets", fuzzing.targets);
  for (const std::string& name : fuzzing.targets.value_or(Words()))
    require_plain_name(table, "targets", name);
  table.read("options", fuzzing.options);
  table.read("seeds", fuzzing.seeds);
  table.read("longest_input_bytes", fuzzing.longest_input_bytes);
  table.read("seconds", config.fuzz_seconds);
  table.read("command", config.fuzz_command);
  table.finish();
}

ExtraStage read_stage(TableReader& table, const Build& shared, const Config& config) {
  ExtraStage stage = {.step = {.usual_seconds = shared.test_seconds},
                      .needs = {},
                      .tests = {},
                      .line = table.line()};
  Step& step = stage.step;
  table.read("name", step.name);
  require_plain_name(table, "name", step.name);
  table.read("needs", stage.needs);
  table.read("seconds", step.usual_seconds);
  std::string build;
  std::string kind;
  const bool has_command = table.read("command", step.command);
  const bool has_build = table.read("tests_of", build);
  try {
    if (table.read("kind", kind)) step.kind = parse_kind(kind);
    if (has_build) stage.tests = config.build_named(build);
  } catch (const Error& error) {
    table.refuse(kind.empty() ? "tests_of" : "kind", error.what());
  }
  if (stage.tests) {
    stage.tests->ctest_options = shared.ctest_options;
    stage.tests->environment = shared.environment;
    read_test_keys(table, *stage.tests);
  } else {
    table.read("test_command", step.tests.command);
    table.read("source_root", step.coverage.root);
    table.read("least_line_percent", step.coverage.line_percent);
    table.read("least_branch_percent", step.coverage.branch_percent);
  }
  table.finish();
  if (step.name.empty() || has_command == has_build)
    config.refuse(table.line(), "a stage needs a name, and either a command or tests_of");
  return stage;
}

void read_suppressions(TableReader table, Config& config) {
  for (const char* tool : {"asan", "lsan", "tsan", "ubsan", "tensan"}) {
    std::string path;
    if (!table.read(tool, path)) continue;
    if (std::error_code error; !std::filesystem::is_regular_file(path, error))
      table.refuse(tool, "there is no file " + internal::quote(path));
    config.suppressions[tool] = std::filesystem::absolute(path);
  }
  table.finish("tool");
}

toml::table parse_file(const Config& config) {
  if (config.path.empty()) return {};
  try {
    return toml::parse(internal::read_text_file(config.path, kLargestConfigBytes));
  } catch (const toml::parse_error& error) {
    config.refuse(error.source().begin.line, std::string(error.description()));
  } catch (const Error& error) {
    throw error.in_context("cannot read " + internal::quote(config.path.string()));
  }
}

}  // namespace

void Config::refuse(size_t line, const std::string& problem) const {
  internal::fail("{}:{}: {}", path.string(), std::max<size_t>(line, 1), problem);
}

const Build& Config::build_named(const std::string& name) const {
  std::vector<std::string_view> names;
  for (const Build& build : builds) {
    if (build.name == name) return build;
    names.emplace_back(build.name);
  }
  if (name == kFuzzersBuild) return fuzzing.build;
  throw Error(internal::unknown_name("build", name, names));
}

std::string with_name(std::string text, std::string_view name) {
  for (size_t at = 0; (at = text.find("{}", at)) != std::string::npos; at += name.size())
    text.replace(at, 2, name);
  return text;
}

Config read_config(const std::filesystem::path& path) {
  Config config;
  config.path = path;
  const toml::table file = parse_file(config);
  TableReader top(config, file);
  Build shared;
  read_build_keys(top, shared);
  read_builds(top, shared, config);
  read_fuzzing(top.table("fuzz"), shared, config);
  for (TableReader& table : top.tables("stage"))
    config.stages.push_back(read_stage(table, shared, config));
  for (TableReader& table : top.tables("setup")) {
    Setup& setup = config.setups.emplace_back();
    setup.line = table.line();
    const bool has_stages = table.read("stages", setup.stages);
    const bool has_command = table.read("command", setup.command);
    table.finish();
    if (!has_stages || !has_command)
      config.refuse(setup.line, "a setup needs stages and a command");
  }
  read_suppressions(top.table("suppressions"), config);
  top.read("quick", config.quick);
  config.quick_line = top.line_of("quick");
  top.read("budget_minutes", config.budget_minutes);
  top.read("nightly_command", config.nightly_command);
  top.finish();
  return config;
}

}  // namespace tensan::nightly
