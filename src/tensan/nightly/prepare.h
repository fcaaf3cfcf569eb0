// What comes before the first stage. ci/nightly's give_up does the same to the report's folder when
// it cannot build this program.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "tensan/nightly/commands.h"
#include "tensan/report/groups.h"

namespace tensan::nightly {

// Removes the last run's report, so that nobody takes it for this run's, and keeps its summary as
// previous.json. Returns the findings to compare with: the baseline's if one is given, and
// otherwise the last run's. Throws Error.
std::optional<reporting::GroupList> retire_report(const Settings& settings);

// Runs the commands with Bash. They keep the terminal, since they may ask for a password. If one
// fails, this leaves a failed report without stages in `out`, and returns false.
bool run_setup(std::span<const std::string> commands, const std::filesystem::path& out);

}  // namespace tensan::nightly
