#include "tensan/check/checks.h"
#include "tensan/cli/program.h"
#include "tensan/ops_cli/commands.h"

namespace tensan::cli {
namespace {

void add_op(CLI::App& app, OpArguments& arguments) {
  CLI::App* op = app.add_subcommand(kOp.name, kOp.description);
  op->add_option("name", arguments.name, "The operator; see 'tensan ops'")->required();
  op->add_option("operands", arguments.operands,
                 "IN.npy or NAME=IN.npy for each input, and KEY=VALUE parameters");
  op->add_option("-o,--output", arguments.outputs, "OUT.npy; give one for each output")
      ->allow_extra_args(false);
  op->footer("Example:\n  tensan op svd a.npy full_matrices=false -o u.npy -o s.npy -o vh.npy");
  op->callback([&] { run_op(arguments); });
}

void add_ops(CLI::App& app) {
  CLI::App* ops = app.add_subcommand(kOps.name, kOps.description);
  const CLI::Option* markdown = ops->add_flag("--markdown")->description("Print the docs' table");
  ops->footer("Example:\n  tensan ops | grep conv");
  ops->callback([markdown] { markdown->count() > 0 ? print_op_table() : list_ops(); });
}

void add_check_options(CLI::App& check, CheckArguments& arguments, int& status) {
  CheckOptions& options = arguments.options;
  check.add_option("names", arguments.names, "The operators; by default all");
  check.add_option("--cases", options.cases, "Small cases for each operator")
      ->capture_default_str();
  check.add_option("--size", options.size, "Elements in a large case; 0 leaves those out")
      ->capture_default_str();
  check.add_option("--seed", options.seed, "Chooses the cases")->capture_default_str();
  check
      .add_option("-j,--jobs", arguments.jobs,
                  "Operators to audit at once; by default one for each CPU")
      ->check(CLI::Range(1, 1024));
  check
      .add_option("--timeout", options.timeout_s,
                  "Seconds before a kernel counts as hung; 0 means never")
      ->capture_default_str();
  check.add_option("--only", options.only, "Run only this check, on every case")
      ->delimiter(',')
      ->allow_extra_args(false);
  check.add_option("--skip", options.skip, "Leave this check out")
      ->delimiter(',')
      ->allow_extra_args(false);
  CLI::Option* one_case =
      check.add_option("--case", arguments.one_case, "Replay one case, as a report gives it");
  check.add_flag("--shrink", arguments.shrink, "Shrink that case if it fails")->needs(one_case);
  check.add_option("--save", arguments.save_folder,
                   "Write the cases to this folder as .npy files, instead of checking them");
  check.add_flag("--list", arguments.list, "Print the operators' names, instead of checking them");
  std::string names;
  for (const internal::Check& each : internal::kChecks) names += " " + std::string(each.name);
  check.footer(fmt::format("Checks:{}\n\nExample:\n  {} --only values,gradients --cases 1000",
                           names, options.program));
  check.callback([&] { status = run_check(arguments); });
}

int operator_program(int argc, char** argv) {
  CLI::App app("The commands of tensan that need the operators.", "tensan");
  app.require_subcommand(1);
  int status = 0;
  OpArguments op_arguments;
  add_op(app, op_arguments);
  add_ops(app);
  CheckArguments check_arguments;
  check_arguments.options.program = internal::shell_word(argv[0]) + " check";
  add_check_options(*app.add_subcommand(kCheck.name, kCheck.description), check_arguments, status);
  parse_and_run(app, argc, argv);
  return status;
}

int own_check_program(int argc, char** argv) {
  CLI::App app("Audits this program's operators.", argv[0]);
  int status = 0;
  CheckArguments arguments;
  arguments.own_operators = true;
  arguments.options.program = internal::shell_word(argv[0]);
  add_check_options(app, arguments, status);
  parse_and_run(app, argc, argv);
  return status;
}

}  // namespace

int run_operator_command(int argc, char** argv) { return as_main(operator_program, argc, argv); }
int run_own_check(int argc, char** argv) { return as_main(own_check_program, argc, argv); }

}  // namespace tensan::cli
