#include "tensan/nightly/options.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/nightly/project/fuzzer.h"

namespace tensan::nightly {
namespace {

namespace fs = std::filesystem;

double parse_positive(std::string_view name, std::string_view text) {
  constexpr double kLargest = 1e6;
  const double value = internal::parse_real(text).value_or(0);
  if (!(value > 0 && value <= kLargest))
    internal::fail("{} takes a number above 0 and up to {:.0f}, got {}", name, kLargest,
                   internal::quote(text));
  return value;
}

void set_shard(Settings& settings, std::string_view text) {
  constexpr int64_t kMostShards = 256;
  std::string_view rest = text;
  const int64_t shard = internal::parse_integer(internal::take_field(rest, '/')).value_or(0);
  const int64_t shards = internal::parse_integer(rest).value_or(0);
  if (shard < 1 || shard > shards || shards > kMostShards)
    internal::fail("--shard takes I/N, with I from 1 to N and N up to {}, got {}", kMostShards,
                   internal::quote(text));
  settings.shard = static_cast<size_t>(shard);
  settings.shards = static_cast<size_t>(shards);
}

void add_patterns(std::vector<std::string>& patterns, std::string_view text) {
  for (const std::string_view pattern : internal::split(text, ',')) patterns.emplace_back(pattern);
}

using Value = const std::string&;

// `apply` is called with each of the option's values, in order.
CLI::Option* add_value(CLI::App& app, const std::string& name, const char* type, const char* help,
                       const std::function<void(Value)>& apply) {
  return app.add_option(name)->description(help)->type_name(type)->take_all()->each(
      [name, apply](Value value) {
        if (value.empty()) internal::fail("{} takes a value", name);
        apply(value);
      });
}

void add_path(CLI::App& app, const char* name, const char* type, const char* help, fs::path& path) {
  add_value(app, name, type, help, [&path](Value given) { path = fs::absolute(given); });
}

void add_shared_options(CLI::App& app, Settings& settings) {
  add_path(app, "--out", "DIR", "Where the report goes", settings.out);
  add_path(app, "--corpus", "DIR", "What the fuzzers keep between runs; build/corpus by default",
           settings.corpus);
  add_path(app, "--project", "DIR", "The project; the working folder by default", settings.root);
  add_path(app, "--config", "FILE", "Its settings; tensan.toml in the project by default",
           settings.config);
  app.add_flag("--list")->description("Print the stages that would run");
}

void add_nightly_options(CLI::App& app, Settings& settings) {
  app.description(
      "Builds and tests a CMake project under ASan, UBSan, TSan and `tensan run`, and runs its "
      "fuzzers.\nIt writes index.html, summary.json, findings.sarif, junit.xml and logs/, in "
      "build/nightly by default.");
  app.footer(
      "The status is 0 if it passed, 1 if it failed, 2 for bad usage, and 3 if it is incomplete.");
  app.add_flag("--quick", settings.is_quick, "Only ASan, TSan and a short run of each fuzzer");
  app.add_flag("--merge")
      ->description("Join the reports in the folders that follow")
      ->excludes("--list");
  add_path(app, "--baseline", "FILE",
           "The summary.json to compare with; by default the last one in DIR", settings.baseline);
  add_value(app, "--only", "STAGES",
            "Run these and what they need. Names or patterns, between commas",
            [&](Value text) { add_patterns(settings.only, text); });
  add_value(app, "--skip", "STAGES", "Leave out these and what needs them",
            [&](Value text) { add_patterns(settings.skip, text); });
  add_value(app, "--shard", "I/N", "Run this machine's share, for --merge to join with the others",
            [&](Value text) { set_shard(settings, text); });
  add_value(app, "--budget", "MINUTES",
            "Stop by then. The fuzzers share the time that the other stages leave",
            [&](Value text) { settings.budget_seconds = 60 * parse_positive("--budget", text); });
  add_value(app, "--fuzz-seconds", "N",
            "The most for each fuzzer. Without a budget, 600 by default", [&](Value text) {
              settings.fuzz_seconds = std::max(1.0, parse_positive("--fuzz-seconds", text));
            });
}

void add_fuzz_options(CLI::App& app, Settings& settings) {
  constexpr double kUsualSeconds = 60;
  settings.command = Command::kFuzz;
  settings.fuzz_seconds = kUsualSeconds;
  app.description(
      "Runs the named libFuzzer targets of a CMake project, or all of them. It keeps and prunes "
      "their corpus,\nand minimises and groups their crashes. The report is in build/fuzz-report "
      "by default.");
  app.footer(
      "INPUT is a file, or base64:TEXT as a report gives it.\n"
      "The status is 0 if nothing failed, 1 if something did, and 2 for bad usage.");
  CLI::Option* const seconds =
      add_value(app, "--seconds", "N", "For each fuzzer; 60 by default", [&](Value text) {
        settings.fuzz_seconds = std::max(1.0, parse_positive("--seconds", text));
      });
  app.add_flag_callback(
         "--regress", [&] { settings.fuzz_seconds = 0; },
         "Only run the saved crashes, the corpus and the seeds")
      ->excludes(seconds);
  const auto add_input = [&](const char* name, const char* help, Command command) {
    return add_value(app, name, "INPUT", help, [&settings, command](Value given) {
      settings.command = command;
      settings.input = read_input(given);
    });
  };
  add_input("--replay", "Run one input", Command::kReplay)
      ->excludes(
          add_input("--keep", "Add an input to the seeds, as a regression test", Command::kKeep));
}

// CLI11 would take the next word as the value of "--out=", and let "--quick=no" pass.
void check_equals_signs(const CLI::App& app, std::span<char* const> words) {
  for (std::string_view value : words) {
    if (!value.starts_with("--") || value.find('=') == value.npos) continue;
    const std::string name(internal::take_field(value, '='));
    const CLI::Option* option = app.get_option_no_throw(name);
    if (option == nullptr) continue;
    const bool is_flag = option->get_items_expected_max() == 0;
    if (is_flag || value.empty()) internal::fail("{} takes {} value", name, is_flag ? "no" : "a");
  }
}

void add_arguments(Settings& settings, const CLI::App& app, bool is_fuzz) {
  for (const std::string& word : app.remaining()) {
    if (word.empty() || word.starts_with('-') ||
        !(is_fuzz || settings.command == Command::kMerge)) {
      internal::fail("unknown {} {}; see '{} --help'",
                     word.starts_with('-') ? "option" : "argument", internal::quote(word),
                     app.get_name());
    }
    is_fuzz ? settings.only.push_back(word) : settings.shard_folders.push_back(fs::absolute(word));
  }
}

void set_default_paths(Settings& settings, bool is_fuzz) {
  if (settings.root.empty()) settings.root = fs::current_path();
  if (!is_directory(settings.root))
    internal::fail("{} is not a folder", internal::quote(settings.root.string()));
  if (settings.config.empty() && exists(settings.root / "tensan.toml"))
    settings.config = settings.root / "tensan.toml";
  if (settings.out.empty())
    settings.out = settings.root / (is_fuzz ? "build/fuzz-report" : "build/nightly");
  if (settings.corpus.empty()) {
    const char* corpus = std::getenv(kCorpusVariable);
    settings.corpus = settings.root / (corpus != nullptr && *corpus != 0 ? corpus : "build/corpus");
  }
}

}  // namespace

std::optional<Settings> parse_options(int argc, char** argv) {
  Settings settings;
  const bool is_fuzz = argv[0] == std::string_view("fuzz");
  CLI::App app("", std::string("tensan ") + argv[0]);
  app.allow_extras();
  add_shared_options(app, settings);
  is_fuzz ? add_fuzz_options(app, settings) : add_nightly_options(app, settings);
  check_equals_signs(app, {argv + 1, argv + argc});
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success&) {
    std::fputs(app.help().c_str(), stdout);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    internal::fail("{}; see '{} --help'", error.what(), app.get_name());
  }
  if (app.count("--list") > 0) settings.command = Command::kList;
  if (!is_fuzz && app.count("--merge") > 0) settings.command = Command::kMerge;
  add_arguments(settings, app, is_fuzz);
  set_default_paths(settings, is_fuzz);
  return settings;
}

}  // namespace tensan::nightly
