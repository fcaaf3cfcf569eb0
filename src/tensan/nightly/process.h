// Running a stage's command so that nothing of it outlives the stage.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace tensan::nightly {

// Call it first. From then on SIGINT, SIGTERM and SIGHUP only interrupt the run.
void take_over_signals();

// The signal that has interrupted the run, or 0.
int interruption();

struct Ending {
  enum class Cause : uint8_t { kExited, kTimedOut, kFlooded, kInterrupted };
  Cause cause;
  int status = 0;  // As a shell gives it.
};

inline constexpr size_t kLargestLogBytes = size_t{1} << 30;

// Runs it with Bash, its output going to the log. `watch` is given that output as it comes, and
// is called now and then without any. Throws Error if the command cannot be started.
Ending run_command(const std::string& command, const std::string& log_path, double limit_seconds,
                   const std::function<void(std::string_view)>& watch);

}  // namespace tensan::nightly
