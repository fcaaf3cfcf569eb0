// The comment at the top of ci/nightly describes these options for users, so that its --help needs
// no build. A test checks that the two have the same names.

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
#include "tensan/diag/files/text_file.h"

namespace tensan::nightly {
namespace {

namespace fs = std::filesystem;

constexpr double kQuickFuzzSeconds = 8;
constexpr std::string_view kQuickStages = "asan-tests,tsan-tests,fuzzer-specimens,*_fuzzer";
constexpr size_t kLargestPlanBytes = size_t{1} << 20;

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

// `apply` is called with each of the option's values, in order.
void add_value(CLI::App& app, const std::string& name,
               const std::function<void(const std::string&)>& apply) {
  app.add_option(name)->take_all()->each([name, apply](const std::string& value) {
    if (value.empty()) internal::fail("{} takes a value", name);
    apply(value);
  });
}

void add_user_options(CLI::App& app, Settings& settings) {
  using Value = const std::string&;
  app.add_flag("--quick");
  app.add_flag("--list")->excludes(app.add_flag("--merge"));
  add_value(app, "--out", [&](Value path) { settings.out = fs::absolute(path); });
  add_value(app, "--corpus", [&](Value path) { settings.corpus = fs::absolute(path); });
  add_value(app, "--baseline", [&](Value path) { settings.baseline = fs::absolute(path); });
  add_value(app, "--only", [&](Value text) { add_patterns(settings.only, text); });
  add_value(app, "--skip", [&](Value text) { add_patterns(settings.skip, text); });
  add_value(app, "--shard", [&](Value text) { set_shard(settings, text); });
  add_value(app, "--budget",
            [&](Value text) { settings.budget_seconds = 60 * parse_positive("--budget", text); });
  add_value(app, "--fuzz-seconds", [&](Value text) {
    settings.fuzz_seconds = std::max(1.0, parse_positive("--fuzz-seconds", text));
  });
}

// ci/nightly sets these, and the help does not show them.
void add_project_options(CLI::App& app, Settings& settings) {
  const auto set_root = [&](const std::string& path) { settings.root = fs::absolute(path); };
  const auto set_plan = [&](const std::string& path) {
    settings.plan = parse_plan(internal::read_text_file(path, kLargestPlanBytes));
  };
  app.add_option_function<std::string>("--root", set_root)->group("");
  app.add_option_function<std::string>("--plan", set_plan)->group("");
  app.add_option("--revision", settings.revision)->group("");
  app.add_option("--replay", settings.replay)->group("");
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

void add_folders(Settings& settings, const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    if (word.empty() || word.starts_with('-') || settings.command != Command::kMerge) {
      internal::fail("unknown {} {}; see 'ci/nightly --help'",
                     word.starts_with('-') ? "option" : "argument", internal::quote(word));
    }
    settings.shard_folders.push_back(fs::absolute(word));
  }
}

void set_defaults(Settings& settings, bool is_quick) {
  if (settings.root.empty()) settings.root = fs::current_path();
  if (settings.out.empty()) settings.out = settings.root / "build/nightly";
  if (settings.corpus.empty()) {
    const char* corpus = std::getenv(kCorpusVariable);
    settings.corpus = settings.root / (corpus != nullptr && *corpus != 0 ? corpus : "build/corpus");
  }
  if (is_quick && !settings.fuzz_seconds) settings.fuzz_seconds = kQuickFuzzSeconds;
  if (is_quick && settings.only.empty()) add_patterns(settings.only, kQuickStages);
}

}  // namespace

std::optional<Settings> parse_options(int argc, char** argv) {
  Settings settings;
  CLI::App app("The program behind ci/nightly, whose --help explains the options.", "nightly");
  app.allow_extras();
  add_user_options(app, settings);
  add_project_options(app, settings);
  check_equals_signs(app, {argv + 1, argv + argc});
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success&) {
    std::fputs(app.help().c_str(), stdout);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    internal::fail("{}; see 'ci/nightly --help'", error.what());
  }
  if (app.count("--list") > 0) settings.command = Command::kList;
  if (app.count("--merge") > 0) settings.command = Command::kMerge;
  add_folders(settings, app.remaining());
  set_defaults(settings, /*is_quick=*/app.count("--quick") > 0);
  return settings;
}

}  // namespace tensan::nightly
