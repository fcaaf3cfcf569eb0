// The work of `tensan nightly` and `tensan fuzz`. Each returns the exit status, and throws for bad
// usage.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tensan/nightly/plan.h"

namespace tensan::nightly {

// Tells the fuzzers' stages where the corpus is. It is also the default for --corpus.
inline constexpr const char* kCorpusVariable = "TENSAN_CORPUS";

enum class Command : uint8_t { kRun, kList, kMerge, kFuzz, kReplay, kKeep };

struct Settings {
  Command command = Command::kRun;
  std::filesystem::path root;    // The project's root, where the stages run.
  std::filesystem::path config;  // Empty if the project has no such file.
  std::filesystem::path out;
  std::filesystem::path corpus;
  std::filesystem::path baseline;                    // If empty, the last run in `out`.
  std::vector<std::filesystem::path> shard_folders;  // To merge.

  std::string input;  // The bytes to replay or keep.

  Plan plan;
  bool is_quick = false;
  std::vector<std::string> only;
  std::vector<std::string> skip;
  size_t shard = 1;
  size_t shards = 1;
  std::optional<double> budget_seconds;
  std::optional<double> fuzz_seconds;  // The most for each fuzzer.
  std::string revision;
  std::string replay;        // A command that runs the stage whose name is added to it.
  std::string fuzz_command;  // How the fuzzers' own replay commands start.
};

int list_stages(const Settings& settings);
int run_stages(const Settings& settings);
int merge_shards(const Settings& settings);

}  // namespace tensan::nightly
