#include "tensan/nightly/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>
#include <vector>

#include "tensan/diag/fail.h"
#include "tensan/diag/system.h"
#include "tensan/diag/text.h"

namespace tensan::nightly {
namespace {

constexpr double kGraceSeconds = 5;

sigset_t taken_signals;
int first_interruption = 0;

void wait_for_news(long milliseconds) {
  const timespec patience = {.tv_sec = 0, .tv_nsec = milliseconds * 1'000'000};
  const int signal = sigtimedwait(&taken_signals, nullptr, &patience);
  if (signal > 0 && signal != SIGCHLD && first_interruption == 0) first_interruption = signal;
}

// In a session of its own, it gets no signal from the terminal.
[[noreturn]] void become_command(const std::string& command, int log) {
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  if (nothing >= 0) dup2(nothing, STDIN_FILENO);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE}) std::signal(signal, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &taken_signals, nullptr);
  execlp("bash", "bash", "-c", command.c_str(), nullptr);
  _exit(127);
}

// Reaps every child that has ended, adopted ones too. Gives the status if `leader` is among them.
std::optional<int> reap(pid_t leader) {
  std::optional<int> result;
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended == leader)
      result = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return result;
}

std::vector<pid_t> children() {
  std::vector<pid_t> found;
  std::error_code error;
  for (std::filesystem::directory_iterator next("/proc", error), end; !error && next != end;
       next.increment(error)) {
    const std::optional<int64_t> id = internal::parse_integer(next->path().filename().string());
    if (!id) continue;
    std::ifstream status(next->path() / "status");
    for (std::string line; std::getline(status, line);) {
      if (line == fmt::format("PPid:\t{}", getpid())) found.push_back(static_cast<pid_t>(*id));
    }
  }
  return found;
}

// Orphans become this process's children, whatever group they have moved to. So ending the children
// again and again ends every descendant.
void end_descendants(pid_t leader, bool is_running) {
  if (is_running) {
    kill(-leader, SIGTERM);
    const internal::Deadline grace(kGraceSeconds);
    // A build tool uses the time to remove what it has half written.
    for (reap(leader); !grace.passed() && kill(-leader, 0) == 0; reap(leader)) wait_for_news(20);
  }
  const internal::Deadline limit(kGraceSeconds);  // One may be stuck in the kernel.
  for (std::vector<pid_t> left; !limit.passed() && !(left = children()).empty(); reap(leader)) {
    for (const pid_t child : left) kill(child, SIGKILL);
    wait_for_news(20);
  }
}

}  // namespace

void take_over_signals() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGPIPE, SIG_IGN);  // The report matters more than a terminal that has gone.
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
  const int log = open(log_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
  if (log < 0)
    internal::fail("cannot write {}: {}", internal::quote(log_path), internal::errno_text(errno));
  const Stopwatch clock;
  const pid_t leader = fork();
  if (leader == 0) become_command(command, log);
  close(log);
  if (leader < 0) internal::fail("cannot start a process: {}", internal::errno_text(errno));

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
    if (const std::optional<int> status = reap(leader))
      ending = {kExited, *status};
    else if (first_interruption != 0)
      ending = {kInterrupted};
    else if (clock.seconds() > limit_seconds)
      ending = {kTimedOut};
    else if (std::error_code error;
             std::filesystem::file_size(log_path, error) > kLargestLogBytes && !error)
      ending = {kFlooded};
  }
  // What a command says of being stopped is no news.
  const internal::Deadline limit(kGraceSeconds);
  if (ending->cause == kExited) end_descendants(leader, /*is_running=*/false);
  while ((ending->cause == kExited || !limit.passed()) && read_some()) {
  }
  if (ending->cause != kExited) end_descendants(leader, /*is_running=*/true);
  return *ending;
}

}  // namespace tensan::nightly
