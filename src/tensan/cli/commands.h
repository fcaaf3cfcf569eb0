// The subcommands. Each throws Error for bad usage or input. Only command_line.cpp includes CLI11,
// which is slow to compile.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensan/check/check.h"

namespace tensan::cli {

// These are main(), for `tensan` and for a program that audits its own operators.
int run_tensan(int argc, char** argv);
int run_own_check(int argc, char** argv);

struct OpArguments {
  std::string name;
  std::vector<std::string> operands;  // Input files and KEY=VALUE, in any order.
  std::vector<std::string> outputs;
};
void run_op(const OpArguments& arguments);

void list_ops();
void print_op_table();  // As Markdown.

struct CheckArguments {
  bool own_operators = false;  // Whether the default is the registered ones, or the built-in.
  std::vector<std::string> names;
  CheckOptions options;
  int jobs = 0;
  std::optional<std::string> one_case;
  bool shrink = false;
  bool list = false;
  std::optional<std::string> save_folder;
};

// Returns the exit status.
int run_check(const CheckArguments& arguments);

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

// Each has an option, check_<group>.
inline constexpr std::array<std::string_view, 5> kCheckGroups = {"blas", "fork", "openmp", "env",
                                                                 "crashes"};

struct RunArguments {
  std::vector<std::string> command;
  std::optional<std::string> json_path;
  double timeout_s = 0;  // 0 is for none.
  std::vector<std::string> skip;
};

// Returns the exit status, unless the program dies by a signal that is no finding.
int run_program(const RunArguments& arguments);

}  // namespace tensan::cli
