// Reads the command line.

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <exception>
#include <string_view>
#include <vector>

#include "tensan/check/checks.h"
#include "tensan/cli/commands.h"
#include "tensan/cli/run/program.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/text.h"

namespace tensan::cli {
namespace {

constexpr int kBadUsage = 2;

void add_op(CLI::App& app, OpArguments& arguments) {
  CLI::App* op = app.add_subcommand("op", "Run one operator on .npy files");
  op->add_option("name", arguments.name, "The operator; see 'tensan ops'")->required();
  op->add_option("operands", arguments.operands,
                 "IN.npy or NAME=IN.npy for each input, and KEY=VALUE parameters");
  op->add_option("-o,--output", arguments.outputs, "OUT.npy; give one for each output")
      ->allow_extra_args(false);
  op->footer("Example:\n  tensan op svd a.npy full_matrices=false -o u.npy -o s.npy -o vh.npy");
  op->callback([&] { run_op(arguments); });
}

void add_ops(CLI::App& app) {
  CLI::App* ops = app.add_subcommand("ops", "List the operators");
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

void add_report(CLI::App& app, ReportArguments& arguments, int& status) {
  CLI::App* report =
      app.add_subcommand("report", "Group the findings in sanitizer and tensan logs");
  report->add_option("logs", arguments.logs, "Files, folders of them, or - for standard input")
      ->required()
      ->type_name("LOG");
  const auto add_file = [&](const char* name, std::optional<std::string>& path, const char* help) {
    report->add_option(name, path, help)->type_name("FILE");
  };
  add_file("--json", arguments.json_path, "Write one line of JSON for each group");
  add_file("--html", arguments.html_path, "Write a page");
  add_file("--sarif", arguments.sarif_path, "Write SARIF 2.1.0");
  add_file("--junit", arguments.junit_path, "Write JUnit XML");
  add_file("--baseline", arguments.baseline_path,
           "Mark findings new, known or fixed, against an earlier --json");
  report
      ->add_option("--source-root", arguments.source_root,
                   "The checkout to quote source lines from")
      ->type_name("FOLDER")
      ->capture_default_str();
  report->footer(
      "Examples:\n"
      "  ctest -V 2>&1 | tensan report -\n"
      "  tensan report --baseline monday.json --json tuesday.json --html tuesday.html logs/");
  report->callback([&] { status = run_report(arguments); });
}

// The command is not shown to CLI11, which would take some of its words for lists or options.
void add_run(CLI::App& app, RunArguments& arguments, int& status) {
  static constexpr double kLongestTimeoutS = 1e6;
  CLI::App* run = app.add_subcommand("run", "Check an unmodified program and its children");
  run->add_option("--json", arguments.json_path,
                  "Also write the findings to this file, as JSON Lines")
      ->type_name("FILE");
  const CLI::Option* timeout =
      run->add_option("--timeout", arguments.timeout_s,
                      "After this many seconds, show every stack and end the program");
  run->add_option("--skip", arguments.skip,
                  "Leave out a group of checks: " + internal::join(kCheckGroups))
      ->delimiter(',')
      ->allow_extra_args(false);
  run->footer(
      "The command comes last, after --.\n\nExample:\n  tensan run --timeout 600 -- python3 "
      "train.py");
  run->callback([&, timeout] {
    if (arguments.command.empty())
      internal::fail("there is no command; write: tensan run [OPTIONS] -- COMMAND...");
    if (timeout->count() > 0 &&
        !(arguments.timeout_s > 0 && arguments.timeout_s <= kLongestTimeoutS)) {
      internal::fail("--timeout must be above 0 and at most {:.0f} seconds", kLongestTimeoutS);
    }
    status = run_program(arguments);
  });
}

// Returns how many words are tensan's own. Each option of `run`, but for help, takes a value.
int split_off_command(int argc, char** argv, std::vector<std::string>& command) {
  int end = 2;
  for (; end < argc && argv[end][0] == '-' && argv[end] != std::string_view("--"); ++end) {
    const std::string_view option = argv[end];
    const bool has_value = end + 1 < argc && argv[end + 1] != std::string_view("--");
    if (has_value && option.find('=') == option.npos && option != "-h" && option != "--help") ++end;
  }
  command.assign(argv + end + (end < argc && argv[end][0] == '-' ? 1 : 0), argv + argc);
  return end;
}

// CLI11 would only call the word unexpected.
void check_command(CLI::App& app, std::string_view word) {
  std::vector<std::string_view> names;
  for (const CLI::App* command : app.get_subcommands({})) names.emplace_back(command->get_name());
  if (word.starts_with('-') || std::ranges::count(names, word) > 0) return;
  throw Error(internal::unknown_name("command", word, names));
}

void parse_and_run(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    internal::fail("{}; see '{} --help'", error.what(), app.get_name());
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    internal::fail("cannot write to standard output: {}", internal::errno_text(errno));
  }
}

int tensan_program(int argc, char** argv) {
  CLI::App app("Tensor operators and a dependency engine, built to be checked.", "tensan");
  app.set_version_flag("--version", "tensan " TENSAN_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Examples:\n"
      "  tensan run -- python3 train.py           check a program\n"
      "  tensan report --html out.html ci.log     group the findings in a log\n"
      "  tensan check conv2d                      audit an operator\n"
      "  tensan op exp x.npy -o y.npy             run one\n"
      "  tensan run --help                        a command's own options\n\n"
      "The exit status is 66 for a finding, and 2 for bad usage or input.\n"
      "TENSAN_OPTIONS=help=1 lists the options that come from the environment.");
  int status = 0;
  RunArguments run_arguments;
  add_run(app, run_arguments, status);
  OpArguments op_arguments;
  add_op(app, op_arguments);
  add_ops(app);
  ReportArguments report_arguments;
  add_report(app, report_arguments, status);
  app.add_subcommand("doctor", "Try this machine's compilers, sanitizers, OpenMP and BLAS")
      ->footer("Example:\n  tensan doctor")
      ->callback(run_doctor);
  CheckArguments check_arguments;
  check_arguments.options.program = internal::shell_word(argv[0]) + " check";
  add_check_options(*app.add_subcommand("check", "Audit the operators"), check_arguments, status);

  if (argc < 2 || std::string_view(argv[1]) == "--") {
    std::fputs(app.help().c_str(), stderr);
    return kBadUsage;
  }
  check_command(app, argv[1]);
  if (argv[1] == std::string_view("run"))
    argc = split_off_command(argc, argv, run_arguments.command);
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

int as_main(int (*program)(int, char**), int argc, char** argv) {
  remember_signals();
  std::signal(SIGXFSZ, SIG_IGN);  // Exceeding a file size limit becomes an error with a message.
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, a child's status would be lost.
  try {
    install_crash_handler();  // This also reports a bad TENSAN_OPTIONS, whatever the command.
    return program(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tensan: %s\n", error.what());
    return kBadUsage;
  }
}

}  // namespace

int run_tensan(int argc, char** argv) { return as_main(tensan_program, argc, argv); }
int run_own_check(int argc, char** argv) { return as_main(own_check_program, argc, argv); }

}  // namespace tensan::cli
