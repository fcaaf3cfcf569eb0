// tensan run: starts a program with the checker's library in it, and collects what that finds.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tensan::checker {

// Each has an option, check_<group>.
inline constexpr std::array<std::string_view, 6> kCheckGroups = {"blas", "fork",    "openmp",
                                                                 "env",  "crashes", "hangs"};

struct RunArguments {
  std::vector<std::string> command;
  std::optional<std::string> json_path;
  double timeout_s = 0;  // 0 is for none.
  std::vector<std::string> skip;
  std::optional<std::string> heap = {};
  std::optional<int> error_status = {};  // Replaces the option exitcode, for the launcher alone.
};

// Records the signal mask and the ignored signals, for the program to inherit. Call it before
// changing how any signal is handled.
void remember_signals();

// `library` is libtensan_checker.so. Returns the exit status. If the program dies by a signal
// without an error finding, this process dies by the same signal. Throws Error for bad usage.
int run_program(const RunArguments& arguments, const std::filesystem::path& library);

}  // namespace tensan::checker
