// tensan-ops, which `tensan` runs for its commands op, ops and check.
#include "tensan/ops_cli/commands.h"

int main(int argc, char** argv) { return tensan::cli::run_operator_command(argc, argv); }
