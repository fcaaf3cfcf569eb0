#include "tensan/cli/commands.h"

int main(int argc, char** argv) { return tensan::cli::run_tensan(argc, argv); }
