// The subcommands. Each throws Error for bad usage or input. Only main.cpp includes CLI11, which
// is slow to compile.
#pragma once

#include <string>
#include <vector>

namespace tensan::cli {

struct OpArguments {
  std::string name;
  std::vector<std::string> operands;  // Input files and KEY=VALUE, in any order.
  std::vector<std::string> outputs;
};

void run_op(const OpArguments& arguments);
void list_ops();

}  // namespace tensan::cli
