// The subcommands that need the operators. Each throws Error for bad usage or input. Only
// command_line.cpp includes CLI11, which is slow to compile.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tensan/check/check.h"

namespace tensan::cli {

// These are main(), for tensan-ops and for a program that audits its own operators.
int run_operator_command(int argc, char** argv);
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
  bool own_operators = false;  // With no names, audit the registered operators, not the built-in.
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

}  // namespace tensan::cli
