#include "tensan/nightly/process.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>

#include "tensan/base/descriptor.h"
#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/system/process.h"
#include "tensan/base/system/process_tree.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan::nightly {
namespace {

namespace sys = internal::sys;

constexpr double kGraceSeconds = 5;

sigset_t taken_signals;
int first_interruption = 0;

void wait_for_news(long milliseconds) {
  const timespec patience = {.tv_sec = 0, .tv_nsec = milliseconds * 1'000'000};
  const int signal = sigtimedwait(&taken_signals, nullptr, &patience);
  if (signal > 0 && signal != SIGCHLD && first_interruption == 0) first_interruption = signal;
}

// SIGTERM gives a build tool time to remove what it has half written.
void ask_to_end(internal::Process& command) {
  sys::kill(-command.id(), SIGTERM);
  const internal::Deadline grace(kGraceSeconds);
  for (command.poll(); !grace.passed() && sys::kill(-command.id(), 0) == 0; command.poll())
    wait_for_news(20);
}

void kill_what_is_left(internal::Process& command) {
  internal::kill_descendants(internal::Deadline(kGraceSeconds), [] { wait_for_news(20); });
  command.poll();
}

int restore_signals() {
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE}) std::signal(signal, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &taken_signals, nullptr);
  return 0;
}

}  // namespace

void take_over_signals() {
  internal::adopt_orphans();
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGPIPE, SIG_IGN);  // Still write the report if the terminal has closed.
  sigemptyset(&taken_signals);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (signal != SIGHUP || action.sa_handler != SIG_IGN) sigaddset(&taken_signals, signal);
  }
  sigprocmask(SIG_BLOCK, &taken_signals, nullptr);
}

int interruption() {
  wait_for_news(0);
  return first_interruption;
}

Ending run_command(const std::string& command, const std::string& log_path, double limit_seconds,
                   const std::function<void(std::string_view)>& watch) {
  const internal::Descriptor log = internal::Descriptor::keep_private(
      sys::open(log_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0666));
  if (!log)
    internal::fail("cannot write {}: {}", internal::quote(log_path), internal::errno_text(errno));
  const internal::Stopwatch clock;
  internal::Process process;
  const int start_error = process.start({.command = {"bash", "-c", command},
                                         .log_fd = log.get(),
                                         .signal_at_parents_death = SIGTERM,
                                         .before_exec = restore_signals});
  if (start_error != 0) internal::fail("cannot run bash: {}", internal::errno_text(start_error));

  std::ifstream output(log_path, std::ios::binary);
  const auto read_some = [&] {
    std::array<char, 16384> block;
    output.clear();
    const auto count = static_cast<size_t>(output.read(block.data(), block.size()).gcount());
    watch({block.data(), count});
    return count > 0;
  };
  using enum Ending::Cause;
  std::optional<Ending> ending;
  while (!ending) {
    wait_for_news(read_some() ? 0 : 50);
    if (const std::optional<int> status = process.poll())
      ending = {kExited, internal::shell_status(*status)};
    else if (first_interruption != 0)
      ending = {kInterrupted};
    else if (clock.seconds() > limit_seconds)
      ending = {kTimedOut};
    else if (std::error_code error;
             std::filesystem::file_size(log_path, error) > kLargestLogBytes && !error)
      ending = {kFlooded};
  }
  // Ignore output after we signal the command: it only reports being killed.
  const internal::Deadline limit(kGraceSeconds);
  if (ending->cause == kExited) kill_what_is_left(process);
  while ((ending->cause == kExited || !limit.passed()) && read_some()) {
  }
  if (ending->cause != kExited) {
    ask_to_end(process);
    kill_what_is_left(process);
  }
  return *ending;
}

}  // namespace tensan::nightly
