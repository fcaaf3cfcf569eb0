// The subcommands of `tensan` that are in this folder. Each throws Error for bad usage or input.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tensan::cli {

void run_doctor();

struct ReportArguments {
  std::vector<std::string> logs;
  std::optional<std::string> json_path;
  std::optional<std::string> html_path;
  std::optional<std::string> sarif_path;
  std::optional<std::string> junit_path;
  std::optional<std::string> baseline_path;
  std::string source_root = ".";
};

// Returns the exit status.
int run_report(const ReportArguments& arguments);

}  // namespace tensan::cli
