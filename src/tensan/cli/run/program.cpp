#include "tensan/cli/run/program.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "tensan/cli/run/environment.h"
#include "tensan/diag/crash/fatal_signals.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/options.h"
#include "tensan/diag/text.h"

namespace tensan::cli {
namespace {

sigset_t ignored_at_start;
sigset_t blocked_at_start;

constinit std::atomic<pid_t> program_id{0};
constinit std::atomic<int> news_writer{-1};

// The rest are the launcher's own, or stop it along with its group.
bool is_passed_on(int signal) {
  constexpr std::array kKept = {SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGPIPE, SIGSEGV,
                                SIGBUS,  SIGILL,  SIGFPE,  SIGTRAP, SIGSYS,  SIGXFSZ};
  return std::ranges::count(kKept, signal) == 0;
}

void pass_on(int signal, siginfo_t* info, void* /*context*/) {
  const int saved_errno = errno;
  const pid_t program = program_id;
  if (signal == SIGCHLD) {
    [[maybe_unused]] const ssize_t written = write(news_writer, "", 1);
  } else {
    const bool has_it_too = Witness::also_received(signal) && getpgid(program) == getpgrp();
    const bool is_from_program = info->si_code <= 0 && info->si_pid == program;
    if (program != 0 && !has_it_too && !is_from_program) kill(program, signal);
  }
  errno = saved_errno;
}

void take_over_signals() {
  struct sigaction action = {};
  action.sa_sigaction = pass_on;
  sigfillset(&action.sa_mask);
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP;
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    if (is_passed_on(signal)) sigaction(signal, &action, nullptr);
  }
  std::signal(SIGPIPE, SIG_IGN);
}

[[noreturn]] void become_program(char* const* command, char* const* environment, pid_t launcher,
                                 int failure_fd) {
  for (int signal = 1; signal <= SIGRTMAX; ++signal)
    std::signal(signal, sigismember(&ignored_at_start, signal) == 1 ? SIG_IGN : SIG_DFL);
  sigprocmask(SIG_SETMASK, &blocked_at_start, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // The one signal that cannot be passed on.
  if (getppid() == launcher) execvpe(command[0], command, environment);
  const int code = errno;
  [[maybe_unused]] const ssize_t written = write(failure_fd, &code, sizeof code);
  _exit(2);
}

// Whoever is at the other end of a pipe must see it close when the program closes it.
void let_go_of_inherited_files() {
  constexpr int kLastInherited = 1023;
  for (int fd = STDERR_FILENO + 1; fd <= kLastInherited; ++fd) {
    if (fcntl(fd, F_GETFD) == 0) close(fd);
  }
  const Descriptor nothing(open("/dev/null", O_RDWR), "cannot open /dev/null");
  dup2(nothing.get(), STDIN_FILENO);
  if (options().log_path != "stdout") dup2(nothing.get(), STDOUT_FILENO);
}

}  // namespace

void remember_signals() {
  sigemptyset(&ignored_at_start);
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    struct sigaction action = {};
    if (__sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
      sigaddset(&ignored_at_start, signal);
  }
  sigprocmask(SIG_SETMASK, nullptr, &blocked_at_start);
}

Program::Program(const std::vector<std::string>& command,
                 const std::vector<std::string>& environment)
    : news_(O_NONBLOCK) {
  const std::vector<char*> words = as_array(command);
  const std::vector<char*> variables = as_array(environment);
  Pipe failure;
  news_writer = news_.writer.get();

  // A signal that comes meanwhile waits until it can be passed on.
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  const pid_t launcher = getpid();
  id_ = fork();
  if (id_ == 0) become_program(words.data(), variables.data(), launcher, failure.writer.get());
  int code = id_ < 0 ? errno : 0;
  failure.writer = Descriptor();
  if (id_ > 0 && read(failure.reader.get(), &code, sizeof code) > 0) waitpid(id_, nullptr, 0);
  if (code == 0) {
    program_id = id_;
    take_over_signals();
    let_go_of_inherited_files();
    witness_.emplace();
  }
  sigemptyset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  if (code != 0)
    internal::fail("cannot run {}: {}", internal::quote(command[0]), internal::errno_text(code));
}

Program::~Program() { news_writer = -1; }

// Under a timeout, orphans become this process's children too.
std::optional<int> Program::status() {
  for (char news = 0; read(news_.reader.get(), &news, 1) > 0;) {
  }
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (child != id_) continue;
    status_ = status;
    program_id = 0;
  }
  return status_;
}

void die_as_program_did(int signal) {
  prctl(PR_SET_DUMPABLE, 0);
  internal::die_by(signal);
}

}  // namespace tensan::cli
