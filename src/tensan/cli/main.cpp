// The `tensan` program. It links no BLAS, OpenMP or Highway, since they start threads and reserve
// memory as they load, and `tensan run` must add neither to the user's program.
#include <algorithm>
#include <string_view>
#include <vector>

#include "tensan/base/sys.h"
#include "tensan/checker/launcher/run.h"
#include "tensan/cli/commands.h"
#include "tensan/cli/installation.h"
#include "tensan/cli/program.h"

namespace tensan::cli {
namespace {

using checker::RunArguments;

// A command that another program runs.
struct HandedCommand {
  const char* name;
  const char* description;
  const Part& program;
};
constexpr std::array kHandedCommands = {
    HandedCommand{"sweep", "Search a Python module's functions for faults", kPythonProgram},
    HandedCommand{"kernel", "Add a Jupyter kernel that runs under the checker", kPythonProgram},
    HandedCommand{"nightly", "Build and test a CMake project under every sanitizer",
                  kNightlyProgram},
    HandedCommand{"fuzz", "Run a CMake project's libFuzzer targets", kNightlyProgram},
    HandedCommand{kOp.name, kOp.description, kOperatorProgram},
    HandedCommand{kOps.name, kOps.description, kOperatorProgram},
    HandedCommand{kCheck.name, kCheck.description, kOperatorProgram}};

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

// The user's command is kept from CLI11, which would take some of its words for lists or options.
void add_run(CLI::App& app, RunArguments& arguments, int& status) {
  static constexpr double kLongestTimeoutS = 1e6;
  CLI::App* run = app.add_subcommand("run", "Check an unmodified program and its children");
  run->add_option("--json", arguments.json_path,
                  "Also write the findings to this file, as JSON Lines")
      ->type_name("FILE");
  const CLI::Option* timeout =
      run->add_option("--timeout", arguments.timeout_s,
                      "After this many seconds, show every stack and end the program");
  run->add_option("--heap", arguments.heap,
                  "How to watch the heap: canary (the default) finds an overrun later, and guard "
                  "stops at it")
      ->check(CLI::IsMember({"canary", "guard", "off"}));
  run->add_option("--skip", arguments.skip,
                  "Leave out a group of checks: " + internal::join(checker::kCheckGroups))
      ->delimiter(',')
      ->allow_extra_args(false);
  run->add_option("--error-status", arguments.error_status,
                  "Exit with this status, instead of 66, after an error")
      ->check(CLI::Range(1, 255));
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
    status = run_program(arguments, find(kCheckerLibrary));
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

// Suggests the nearest command for an unknown one. CLI11 would only call the word unexpected.
void check_command(CLI::App& app, std::string_view word) {
  std::vector<std::string_view> names;
  for (const CLI::App* command : app.get_subcommands({})) names.emplace_back(command->get_name());
  if (word.starts_with('-') || std::ranges::count(names, word) > 0) return;
  throw Error(internal::unknown_name("command", word, names));
}

int tensan_program(int argc, char** argv) {
  CLI::App app("Finds memory, BLAS, threading and fork faults in numerical programs.", "tensan");
  app.set_version_flag("--version", "tensan " TENSAN_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Examples:\n"
      "  tensan run -- python3 train.py           check a program\n"
      "  tensan report --html out.html ci.log     group the findings in a log\n"
      "  tensan sweep scipy.linalg                search a Python module for faults\n"
      "  tensan run --help                        a command's own options\n\n"
      "The exit status is 66 for a finding, and 2 for bad usage or input.\n"
      "TENSAN_OPTIONS=help=1 lists the options that come from the environment.");
  int status = 0;
  RunArguments run_arguments;
  add_run(app, run_arguments, status);
  ReportArguments report_arguments;
  add_report(app, report_arguments, status);
  app.add_subcommand("doctor", "Try this machine's compilers, sanitizers, OpenMP and BLAS")
      ->footer("Example:\n  tensan doctor")
      ->callback(run_doctor);
  for (const HandedCommand& command : kHandedCommands) {  // Only for the help.
    const bool is_installed = look_for(command.program).has_value();
    app.add_subcommand(command.name, command.description)->group(is_installed ? "Subcommands" : "");
  }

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

const HandedCommand* find_handed_command(int argc, char** argv) {
  const auto* const found = std::ranges::find(
      kHandedCommands, std::string_view(argc > 1 ? argv[1] : ""), &HandedCommand::name);
  return found != kHandedCommands.end() ? found : nullptr;
}

// Keeps argv, so that the commands which the other program suggests name `tensan`.
int hand_over(int argc, char** argv) {
  const Part& program = find_handed_command(argc, argv)->program;
  const std::string path = find(program);
  if (&program != &kOperatorProgram) setenv("TENSAN_PROGRAM", own_program().c_str(), 1);
  internal::sys::execvpe(path.c_str(), argv, environ);
  internal::fail("cannot run {}: {}", internal::quote(path), internal::errno_text(errno));
}

}  // namespace
}  // namespace tensan::cli

int main(int argc, char** argv) {
  using namespace tensan::cli;
  if (find_handed_command(argc, argv) != nullptr) return report_errors(hand_over, argc, argv);
  tensan::checker::remember_signals();
  return as_main(tensan_program, argc, argv);
}
