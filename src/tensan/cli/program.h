// What tensan's programs share: reading the command line with CLI11, and turning an Error into a
// message and a status.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <exception>

#include "tensan/base/text/text.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/fail.h"

namespace tensan::cli {

inline constexpr int kBadUsage = 2;

// The commands that `tensan` hands to tensan-ops, because they need BLAS and OpenMP.
struct OperatorCommand {
  const char* name;
  const char* description;
};
inline constexpr OperatorCommand kOp = {"op", "Run one operator on .npy files"};
inline constexpr OperatorCommand kOps = {"ops", "List the operators"};
inline constexpr OperatorCommand kCheck = {"check", "Audit the operators"};

inline void parse_and_run(CLI::App& app, int argc, char** argv) {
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

inline int report_errors(int (*program)(int, char**), int argc, char** argv) {
  try {
    return program(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tensan: %s\n", error.what());
    return kBadUsage;
  }
}

inline int as_main(int (*program)(int, char**), int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // Exceeding a file size limit becomes an error with a message.
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, a child's status would be lost.
  install_crash_handler();        // This also reports a bad TENSAN_OPTIONS, whatever the command.
  return report_errors(program, argc, argv);
}

}  // namespace tensan::cli
