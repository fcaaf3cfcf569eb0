// The main() of a program that runs `tensan check` on the operators that it registers.

#include "tensan/ops_cli/commands.h"

int main(int argc, char** argv) { return tensan::cli::run_own_check(argc, argv); }
