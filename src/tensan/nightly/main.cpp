// Usage: nightly run|list|merge [--NAME=VALUE]... [FOLDER]...
// ci/nightly is its one caller, and documents the options.

#include <algorithm>
#include <cstdio>
#include <exception>
#include <span>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/files/text_file.h"
#include "tensan/nightly/commands.h"
#include "tensan/report/json.h"

namespace tensan::nightly {
namespace {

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

void apply_option(Settings& settings, std::string_view value) {
  constexpr size_t kLargestPlanBytes = size_t{1} << 20;
  const std::string_view name = internal::take_field(value, '=');
  if (name == "--only" || name == "--skip") {
    for (const std::string_view pattern : internal::split(value, ','))
      (name == "--only" ? settings.only : settings.skip).emplace_back(pattern);
  } else if (name == "--plan") {
    settings.plan = parse_plan(internal::read_text_file(std::string(value), kLargestPlanBytes));
  } else if (name == "--baseline") {
    settings.baseline = reporting::read_baseline(std::string(value));
  } else if (name == "--shard") {
    set_shard(settings, value);
  } else if (name == "--budget") {
    settings.budget_seconds = 60 * parse_positive(name, value);
  } else if (name == "--fuzz-seconds") {
    settings.fuzz_seconds = std::max(1.0, parse_positive(name, value));
  } else if (name == "--out") {
    settings.out = value;
  } else if (name == "--corpus") {
    settings.corpus = value;
  } else if (name == "--revision") {
    settings.revision = value;
  } else if (name == "--replay") {
    settings.replay = value;
  } else {
    internal::fail("unknown option {}", internal::quote(name));
  }
}

int run_program(std::span<char* const> arguments) {
  const std::string_view command = arguments.empty() ? "" : arguments[0];
  if (command != "run" && command != "list" && command != "merge")
    internal::fail("expected run, list or merge, got {}", internal::quote(command));
  Settings settings;
  std::vector<std::filesystem::path> folders;
  for (const std::string_view argument : arguments.subspan(1)) {
    if (command == "merge" && !argument.starts_with("--")) {
      folders.emplace_back(argument);
    } else {
      apply_option(settings, argument);
    }
  }
  if (command == "merge") return merge_shards(settings, folders);
  return command == "list" ? list_stages(settings) : run_stages(settings);
}

}  // namespace
}  // namespace tensan::nightly

int main(int argc, char** argv) {
  try {
    return tensan::nightly::run_program({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ci/nightly: %s\n", error.what());
    return 2;
  }
}
