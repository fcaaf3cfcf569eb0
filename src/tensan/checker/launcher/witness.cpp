#include "tensan/checker/launcher/witness.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/text/writer.h"

namespace tensan::checker {
namespace {

constinit std::atomic<pid_t> witness_id{0};
constinit std::atomic<int> line_to_witness{-1};

// If `signal` is set, asks whether the witness got it. Otherwise sets the program to watch, or none
// if `program` is 0.
struct Request {
  int signal = 0;
  pid_t program = 0;
  int patience_ms = -1;
};

bool send_request(const Request& request) {
  return internal::sys::send(line_to_witness, &request, sizeof request,
                             MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

// In /proc/PID/stat the state follows the name, which is in parentheses.
bool is_stopped(pid_t process) {
  internal::FixedText<32> path;
  path.print("/proc/{}/stat", process);
  std::array<char, 64> buffer = {};
  const std::string_view text = internal::read_start_of_file(path.c_str(), buffer);
  const size_t name_end = text.rfind(')');
  return name_end != text.npos && text.substr(name_end).starts_with(") T");
}

// Returns when there is another request.
void wake_launcher_when_due(const Request& request) {
  constexpr int kIntervalMs = 20;
  const internal::Deadline deadline(request.patience_ms / 1000.0);
  for (pollfd line = {STDIN_FILENO, POLLIN, 0}; internal::sys::poll(&line, 1, kIntervalMs) == 0;) {
    if (!is_stopped(request.program) || (request.patience_ms >= 0 && deadline.passed()))
      internal::sys::kill(getppid(), SIGCONT);
  }
}

// The witness's main loop. It answers with the signal's number, negated if it has not
// had that signal.
[[noreturn]] void answer_until_closed(int line) {
  internal::sys::dup2(line, STDIN_FILENO);
  closefrom(STDOUT_FILENO);
  Request watched;
  for (Request request; internal::sys::read(STDIN_FILENO, &request, sizeof request) > 0;) {
    if (request.signal != 0) {
      sigset_t only;
      sigemptyset(&only);
      sigaddset(&only, request.signal);
      const timespec no_wait = {};
      const int answer =
          sigtimedwait(&only, nullptr, &no_wait) < 0 ? -request.signal : request.signal;
      internal::sys::send(STDIN_FILENO, &answer, sizeof answer, MSG_NOSIGNAL);
    } else {
      watched = request;
    }
    if (watched.program != 0) wake_launcher_when_due(watched);
  }
  while (true) TENSAN_SYSCALL(exit_group, 0);  // Bypasses whatever a sanitizer does at exit.
}

}  // namespace

// If the witness cannot be started, every signal is forwarded.
Witness::Witness() {
  std::array ends = {-1, -1};
  if (internal::sys::socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) != 0) return;
  line_ = keep_or_fail(ends[0], "cannot make a socket");
  const Descriptor other_end = keep_or_fail(ends[1], "cannot make a socket");
  const pid_t child = internal::sys::fork();
  if (child == 0) answer_until_closed(other_end.get());
  witness_id = child > 0 ? child : 0;
  line_to_witness = line_.get();
}

Witness::~Witness() {
  line_to_witness = -1;
  line_ = Descriptor();
  if (const pid_t child = witness_id.exchange(0);
      child != 0 && internal::sys::waitpid(child, nullptr, WNOHANG) == 0) {
    internal::sys::kill(child, SIGKILL);
    internal::sys::waitpid(child, nullptr, 0);
  }
}

pid_t Witness::process() { return witness_id; }

bool Witness::begin_waking(pid_t program, int patience_ms) {
  return send_request({.program = program, .patience_ms = patience_ms});
}

void Witness::end_waking() { send_request({}); }

// Skips answers about other signals: a witness that was stopped answers earlier questions late.
bool Witness::also_received(int signal) {
  constexpr int kPatienceMs = 1000;
  pollfd line = {line_to_witness, POLLIN, 0};
  if (!send_request({.signal = signal})) return false;
  for (int answer = 0; internal::sys::poll(&line, 1, kPatienceMs) > 0 &&
                       internal::sys::read(line.fd, &answer, sizeof answer) > 0;) {
    if (answer == signal || answer == -signal) return answer > 0;
  }
  return false;
}

}  // namespace tensan::checker
