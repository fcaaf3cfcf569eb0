// `tensan check` around the operators that a program registers.

#include "tensan/ops_cli/commands.h"

int main(int argc, char** argv) { return tensan::cli::run_own_check(argc, argv); }
