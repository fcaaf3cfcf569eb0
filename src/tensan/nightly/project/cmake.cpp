#include "tensan/nightly/project/cmake.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "tensan/base/system/thread.h"
#include "tensan/base/text/scan.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/nightly/project/proof.h"
#include "tensan/nightly/publish.h"
#include "tensan/report/json.h"

namespace tensan::nightly {
namespace {

namespace fs = std::filesystem;
using reporting::Json;

// The installed copy of sanitizers/, or the link to it in a build tree.
fs::path find_modules() {
  const fs::path own_folder = fs::read_symlink("/proc/self/exe").parent_path();
  for (const char* folder : {TENSAN_MODULES_FROM_LIBEXECDIR, "tensan-sanitizers"}) {
    if (exists(own_folder / folder / "Toolchain.cmake")) return canonical(own_folder / folder);
  }
  internal::fail("tensan's CMake modules are missing; install tensan again, with all its files");
}

void add_own_set_up(const Config& config, const Build& build, Words& command) {
  const fs::path modules = find_modules();
  Words sanitizers = build.sanitizers;
  if (build.name == kFuzzersBuild) sanitizers.emplace_back("fuzzer");
  command.push_back("-DCMAKE_PROJECT_INCLUDE=" + (modules / "SanitizeProject.cmake").string());
  command.push_back(fmt::format("-DTENSAN_PROJECT_SANITIZERS={}", fmt::join(sanitizers, ";")));
  for (const auto& [tool, path] : config.suppressions)
    command.push_back(fmt::format("-DTENSAN_SUPPRESSIONS_{}={}", tool, path));
  if (!build.preset.empty()) return command.push_back("-DTENSAN_PROJECT_HAS_FLAGS=ON");

  // Assertions stay on. Warnings go off, since a newer compiler's would break a build with -Werror.
  extend(command, {"-DBUILD_TESTING=ON", "-DCMAKE_BUILD_TYPE=RelWithDebInfo"});
  for (const char* language : {"C", "CXX"}) {
    command.push_back(fmt::format("-DCMAKE_{}_FLAGS_RELWITHDEBINFO=-O1 -g -w", language));
    if (is_on_path("ccache"))
      command.push_back(fmt::format("-DCMAKE_{}_COMPILER_LAUNCHER=ccache", language));
  }
  if (is_on_path("ninja")) command.emplace_back("-GNinja");
  if (!sanitizers.empty() && std::getenv("CMAKE_TOOLCHAIN_FILE") == nullptr)
    command.push_back("-DCMAKE_TOOLCHAIN_FILE=" + (modules / "Toolchain.cmake").string());
}

Json read_json(const fs::path& path) {
  Json value = reporting::parse_json(read_bytes(path));
  if (value.is_discarded()) internal::fail("{} is not JSON", internal::quote(path.string()));
  return value;
}

// CMake quotes a word with double quotes, and escapes with a backslash.
Words words_of(std::string_view command) {
  Words words(1);
  bool is_quoted = false;
  for (size_t i = 0; i < command.size(); ++i) {
    if (command[i] == '"') {
      is_quoted = !is_quoted;
    } else if (command[i] == ' ' && !is_quoted) {
      words.emplace_back();
    } else {
      words.back() += command[command[i] == '\\' && i + 1 < command.size() ? ++i : i];
    }
  }
  return words;
}

bool links_libfuzzer(const Json& target) {
  const Json fragments =
      target.value("link", Json::object()).value("commandFragments", Json::array());
  return std::ranges::any_of(fragments, [](const Json& fragment) {
    const std::string text = fragment.value("fragment", "");
    const auto is_engine = [](std::string_view word) {
      return internal::has_any(word, {"clang_rt.fuzzer", "libFuzzer.a"}) ||
             (internal::skip(word, "-fsanitize=") &&
              std::ranges::count(internal::split(word, ','), "fuzzer") > 0);
    };
    return std::ranges::any_of(internal::split(text, ' '), is_engine);
  });
}

}  // namespace

Finished configure(const Config& config, const Build& build) {
  const fs::path folder = build.folder;
  Words command = {"cmake",
                   "--no-warn-unused-cli",
                   "-S",
                   ".",
                   "-B",
                   folder,
                   "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"};
  if (!build.preset.empty()) extend(command, {"--preset", build.preset});
  if (!build.is_left_alone) add_own_set_up(config, build, command);
  extend(command, build.cmake_options);
  const std::string line = shell_line(command) + "\n";

  make_unversioned_folder(folder);
  write_bytes(folder / ".cmake/api/v1/query/codemodel-v2", "");
  // CMake's cache would keep an option that the user has since taken out.
  const fs::path earlier = folder / "tensan/configured-by";
  if (exists(earlier) && read_bytes(earlier) != line) command.emplace_back("--fresh");
  if (!build.is_left_alone) write_bytes(earlier, line);

  internal::Environment environment;
  if (build.name == kFuzzersBuild && !build.is_left_alone)
    environment.set("LIB_FUZZING_ENGINE", "-fsanitize=fuzzer");
  const Finished finished = run_keeping_output(command, environment);
  return {finished.status, line + finished.output};
}

bool make_build(const Config& config, const Build& build) {
  const Finished configured = configure(config, build);
  fmt::print("{}", configured.output);
  if (configured.status != 0 || !prove_sanitizers(build)) return false;
  Words targets = build.targets;
  if (targets.empty() && build.name == kFuzzersBuild) {
    for (const auto& [name, path] : fuzzers_in(build)) targets.push_back(name);
  }
  Words command = {"cmake", "--build", build.folder, "--parallel",
                   std::to_string(internal::available_cpus())};
  for (const std::string& target : targets) extend(command, {"--target", target});
  return run_showing_output(command) == 0;
}

internal::Environment environment_of(const Build& build) {
  internal::Environment environment;
  const fs::path file = fs::path(build.folder) / "tensan/environment";
  const std::string text = !build.is_left_alone && exists(file) ? read_bytes(file) : "";
  for (std::string_view line : internal::split(text, '\n')) {
    const std::string name(internal::take_field(line, '='));
    if (name.ends_with("_OPTIONS")) {
      environment.prepend(name, std::string(line));
    } else if (!name.empty()) {
      environment.set(name, std::string(line));
    }
  }
  for (std::string_view setting : build.environment) {
    const std::string name(internal::take_field(setting, '='));
    environment.set(name, std::string(setting));
  }
  return environment;
}

std::map<std::string, fs::path> fuzzers_in(const Build& build) {
  const fs::path replies = fs::path(build.folder) / ".cmake/api/v1/reply";
  std::map<std::string, fs::path> fuzzers;
  for (const fs::directory_entry& entry : fs::directory_iterator(replies)) {
    if (!entry.path().filename().string().starts_with("target-")) continue;
    const Json target = read_json(entry.path());
    if (target.value("type", "") == "EXECUTABLE" && links_libfuzzer(target)) {
      fuzzers[target.at("name")] =
          fs::absolute(build.folder) / target.at("artifacts").at(0).at("path").get<std::string>();
    }
  }
  return fuzzers;
}

std::vector<Compilation> compilations_in(const Build& build) {
  const fs::path file = fs::path(build.folder) / "compile_commands.json";
  if (!exists(file)) {
    internal::fail(
        "CMake wrote no {}, so the sanitizers cannot be proven active; the project must "
        "compile something, and leave CMAKE_EXPORT_COMPILE_COMMANDS on",
        file.string());
  }
  std::vector<Compilation> compilations;
  for (const Json& entry : read_json(file)) {
    const std::string suffix = fs::path(entry.at("file").get<std::string>()).extension();
    if (!internal::is_any(suffix, {".c", ".cc", ".cpp", ".cxx", ".c++", ".C"})) continue;
    const std::string command = entry.at("command");
    const std::string_view object = std::string_view(command).substr(0, command.rfind(".dir/"));
    compilations.push_back({std::string(internal::file_name(object)), words_of(command)});
  }
  return compilations;
}

}  // namespace tensan::nightly
