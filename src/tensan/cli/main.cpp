#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <exception>
#include <string_view>
#include <vector>

#include "tensan/cli/commands.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/text.h"

namespace tensan::cli {
namespace {

constexpr int kBadUsage = 2;

void add_op(CLI::App& app, OpArguments& arguments) {
  CLI::App* op = app.add_subcommand("op", "Run one operator on .npy files");
  op->add_option("name", arguments.name, "The operator; see 'tensan ops'")->required();
  op->add_option("operands", arguments.operands, "IN.npy for each input, and KEY=VALUE parameters");
  op->add_option("-o,--output", arguments.outputs, "OUT.npy; give one for each output")
      ->allow_extra_args(false);
  op->footer("Example:\n  tensan op svd a.npy full_matrices=false -o u.npy -o s.npy -o vh.npy");
  op->callback([&] { run_op(arguments); });
}

// CLI11 would only call the word unexpected.
void check_command(CLI::App& app, std::string_view word) {
  std::vector<std::string_view> names;
  for (const CLI::App* command : app.get_subcommands({})) names.emplace_back(command->get_name());
  if (word.starts_with('-') || std::ranges::count(names, word) > 0) return;
  throw Error(internal::unknown_name("command", word, names));
}

int finish_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    internal::fail("cannot write to standard output: {}", internal::errno_text(errno));
  }
  return 0;
}

int run(int argc, char** argv) {
  install_crash_handler();  // This also reports a bad TENSAN_OPTIONS, whatever the command.

  CLI::App app("Tensor operators and a dependency engine, built to be checked.", "tensan");
  app.set_version_flag("--version", "tensan " TENSAN_VERSION);
  app.require_subcommand(0, 1);
  OpArguments op_arguments;
  add_op(app, op_arguments);
  app.add_subcommand("ops", "List the operators")->callback(list_ops);

  if (argc > 1) check_command(app, argv[1]);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return finish_output();
  } catch (const CLI::ParseError& error) {
    internal::fail("{}; see 'tensan --help'", error.what());
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kBadUsage;
  }
  return finish_output();
}

}  // namespace
}  // namespace tensan::cli

int main(int argc, char** argv) {
  // Exceeding a file size limit becomes an error with a message.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return tensan::cli::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tensan: %s\n", error.what());
    return tensan::cli::kBadUsage;
  }
}
