// Starting another program, and waiting for it.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensan/base/system/environment.h"

namespace tensan::internal {

struct ProcessSpec {
  std::vector<std::string> command;  // The first word is looked up in PATH.
  Environment environment = {};

  // If set, the process runs in the background: it reads /dev/null, writes both of its outputs to
  // this descriptor, and has a session of its own, so that the terminal sends it no signal.
  int log_fd = -1;

  int signal_at_parents_death = SIGKILL;

  // Runs in the new process, just before exec. It returns 0 or an errno value.
  std::function<int()> before_exec = {};
};

// A child of this process. Only one may be in use at a time, because poll() reaps every child.
class Process {
 public:
  // Returns 0 once the program is running, or the errno value that says why it cannot be.
  int start(const ProcessSpec& spec);

  pid_t id() const { return id_; }

  // Returns its status, as waitpid gives it, once it has ended. It does not block.
  std::optional<int> poll();

  // The signal that stopped the process, as seen by the last poll(), or 0. Each stop
  // is returned once.
  int take_stop_signal() { return std::exchange(stop_signal_, 0); }

 private:
  pid_t id_ = 0;
  int stop_signal_ = 0;
  std::optional<int> status_;
};

// The exit status, or 128 plus the signal, as a shell reports it.
int shell_status(int wait_status);

}  // namespace tensan::internal
