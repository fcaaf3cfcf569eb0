// Compares two long commands on a machine whose speed changes from second to second, by letting
// them run in turn for a fraction of a second each.
#pragma once

#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <stdexcept>
#include <string>

struct Usage {
  double seconds = 0;
  double peak_kib = 0;
};

// A shell command that runs only when it is given a turn. Its processes must stay in its group.
class TurnTaker {
 public:
  explicit TurnTaker(const std::string& command) : command_(command), process_(fork()) {
    if (process_ < 0) throw std::runtime_error("cannot start " + command);
    if (process_ == 0) {
      setpgid(0, 0);
      raise(SIGSTOP);
      _exit(execl("/bin/sh", "sh", "-c", command.c_str(), nullptr));
    }
    waitpid(process_, nullptr, WUNTRACED);
    ending_.fd = static_cast<int>(syscall(SYS_pidfd_open, process_, 0));
  }
  TurnTaker(const TurnTaker&) = delete;
  TurnTaker& operator=(const TurnTaker&) = delete;
  ~TurnTaker() { close(ending_.fd); }

  bool has_ended() const { return ending_.revents != 0; }
  Usage usage() const { return usage_; }

  void take_turn() {
    constexpr int kTurnMilliseconds = 200;
    if (has_ended()) return;
    const auto start = std::chrono::steady_clock::now();
    kill(-process_, SIGCONT);
    poll(&ending_, 1, kTurnMilliseconds);
    kill(-process_, SIGSTOP);
    usage_.seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (!has_ended()) return;
    kill(-process_, SIGCONT);  // Anything that it left behind can then end too.
    rusage used = {};
    int status = 0;
    wait4(process_, &status, 0, &used);
    // Some of a suite's tests may fail, or have findings. Any other status means that it did not
    // run.
    if (!WIFEXITED(status) || (WEXITSTATUS(status) > 1 && WEXITSTATUS(status) != kFindingsStatus))
      throw std::runtime_error("this failed: " + command_);
    usage_.peak_kib = static_cast<double>(used.ru_maxrss);
  }

 private:
  static constexpr int kFindingsStatus = 66;

  std::string command_;
  pid_t process_;
  pollfd ending_ = {-1, POLLIN, 0};
  Usage usage_;
};

inline std::array<Usage, 2> run_in_turns(const std::string& first, const std::string& second) {
  std::array takers = {TurnTaker(first), TurnTaker(second)};
  while (!takers[0].has_ended() || !takers[1].has_ended()) {
    for (TurnTaker& taker : takers) taker.take_turn();
  }
  return {takers[0].usage(), takers[1].usage()};
}
