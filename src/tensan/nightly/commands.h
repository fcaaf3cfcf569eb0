// What ci/nightly asks for. Each command returns the exit status, and throws for bad usage.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tensan/nightly/plan.h"
#include "tensan/report/groups.h"

namespace tensan::nightly {

struct Settings {
  std::filesystem::path out;
  std::filesystem::path corpus;
  std::optional<reporting::GroupList> baseline;

  Plan plan;
  std::vector<std::string> only;
  std::vector<std::string> skip;
  size_t shard = 1;
  size_t shards = 1;
  std::optional<double> budget_seconds;
  std::optional<double> fuzz_seconds;  // The most for each fuzzer.
  std::string revision;
  std::string replay;  // A command that runs the stage whose name is added to it.
};

int list_stages(const Settings& settings);
int run_stages(const Settings& settings);
int merge_shards(const Settings& settings, const std::vector<std::filesystem::path>& folders);

}  // namespace tensan::nightly
