#include "tensan/cli/run/witness.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

namespace tensan::cli {
namespace {

constinit std::atomic<pid_t> witness_id{0};
constinit std::atomic<int> line_to_witness{-1};

// It sends each signal's number back, negated if it has not had that signal.
[[noreturn]] void answer_until_closed(int line) {
  dup2(line, STDIN_FILENO);
  closefrom(STDOUT_FILENO);
  for (int signal = 0; read(STDIN_FILENO, &signal, sizeof signal) > 0;) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    const timespec no_wait = {};
    if (sigtimedwait(&only, nullptr, &no_wait) < 0) signal = -signal;
    send(STDIN_FILENO, &signal, sizeof signal, MSG_NOSIGNAL);
  }
  while (true) syscall(SYS_exit_group, 0);  // Past whatever a sanitizer does at exit.
}

}  // namespace

// Without one, every signal is passed on.
Witness::Witness() {
  std::array ends = {-1, -1};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) != 0) return;
  line_ = Descriptor(ends[0], "cannot make a socket");
  const Descriptor other_end(ends[1], "cannot make a socket");
  const pid_t child = fork();
  if (child == 0) answer_until_closed(other_end.get());
  witness_id = child > 0 ? child : 0;
  line_to_witness = line_.get();
}

Witness::~Witness() {
  line_to_witness = -1;
  line_ = Descriptor();
  if (const pid_t child = witness_id.exchange(0);
      child != 0 && waitpid(child, nullptr, WNOHANG) == 0) {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
}

pid_t Witness::process() { return witness_id; }

// One that has been stopped answers late, and then about an earlier signal.
bool Witness::also_received(int signal) {
  constexpr int kPatienceMs = 1000;
  pollfd line = {line_to_witness, POLLIN, 0};
  if (send(line.fd, &signal, sizeof signal, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) return false;
  for (int answer = 0;
       poll(&line, 1, kPatienceMs) > 0 && read(line.fd, &answer, sizeof answer) > 0;) {
    if (answer == signal || answer == -signal) return answer > 0;
  }
  return false;
}

}  // namespace tensan::cli
