#include "tensan/checker/launcher/program.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <utility>

#include "tensan/base/sys.h"
#include "tensan/base/system/process_tree.h"
#include "tensan/base/text/text.h"
#include "tensan/checker/launcher/run.h"
#include "tensan/diag/crash/fatal_signals.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/options.h"

namespace tensan::checker {
namespace {

sigset_t ignored_at_start;
sigset_t blocked_at_start;

constinit std::atomic<pid_t> program_id{0};
constinit std::atomic<int> news_writer{-1};
constinit std::atomic<Quits*> noted_quits{nullptr};

constinit std::array<struct sigaction, NSIG> earlier_actions = {};

// SIGTTIN and SIGTTOU are not forwarded: the terminal sends them to the whole group when any member
// uses it from the background.
bool is_passed_on(int signal) {
  constexpr std::array kKept = {SIGKILL, SIGSTOP, SIGTTIN, SIGTTOU};
  return std::ranges::count(kKept, signal) == 0;
}

bool is_own_fault(int signal, const siginfo_t& info) {
  constexpr std::array kFaults = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
  return info.si_code > 0 && std::ranges::count(kFaults, signal) > 0;
}

void send_on(pid_t receiver, int signal, const siginfo_t& info) {
  info.si_code == SI_QUEUE ? sigqueue(receiver, signal, info.si_value)
                           : internal::sys::kill(receiver, signal);
}

bool is_in_run(pid_t process) {
  while (process > 1 && process != getpid()) process = internal::parent_of(process);
  return process == getpid();
}

void pass_on(int signal, siginfo_t* info, void* /*context*/) {
  const int saved_errno = errno;
  const pid_t program = program_id;
  const pid_t sender = info->si_code <= 0 ? info->si_pid : -1;
  if (Quits* const noted = noted_quits; signal == SIGQUIT && noted != nullptr && !is_in_run(sender))
    noted->add(std::max(sender, 0));
  if (signal == SIGCHLD && sender == -1) {
    internal::sys::write(news_writer, "", 1);
  } else if (is_own_fault(signal, *info)) {
    // The fault recurs on return, under the earlier action.
    sigaction(signal, &earlier_actions[static_cast<size_t>(signal)], nullptr);
  } else if (program != 0 && sender != getpid() && (sender <= 0 || sender != Witness::process())) {
    const bool is_for_group = Witness::also_received(signal);
    if (sender != program && !(is_for_group && getpgid(program) == getpgrp()))
      send_on(program, signal, *info);
    if (sender == program && !is_for_group && getppid() > 0) send_on(getppid(), signal, *info);
    // A SIGCHLD that a process sent may have merged with the kernel's, so check the child too.
    if (signal == SIGCHLD) internal::sys::write(news_writer, "", 1);
  }
  errno = saved_errno;
}

void take_over_signals() {
  struct sigaction action = {};
  action.sa_sigaction = pass_on;
  sigfillset(&action.sa_mask);
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    if (is_passed_on(signal))
      sigaction(signal, &action, &earlier_actions[static_cast<size_t>(signal)]);
  }
}

// Interval timers survive exec but not fork, so they are moved to the program by hand.
using Timers = std::array<itimerval, 3>;
constexpr std::array kTimers = {ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF};

Timers take_timers() {
  Timers timers = {};
  const itimerval off = {};
  for (size_t i = 0; i < timers.size(); ++i) setitimer(kTimers[i], &off, &timers[i]);
  return timers;
}

// In the new process, puts back what the launcher was started with.
void restore_inheritance(const Timers& timers) {
  for (size_t i = 0; i < timers.size(); ++i) setitimer(kTimers[i], &timers[i], nullptr);
  for (int signal = 1; signal <= SIGRTMAX; ++signal)
    std::signal(signal, sigismember(&ignored_at_start, signal) == 1 ? SIG_IGN : SIG_DFL);
  sigprocmask(SIG_SETMASK, &blocked_at_start, nullptr);
}

// Closes the launcher's copies of inherited descriptors, so that the other end of a pipe sees it
// close when the program closes it.
void let_go_of_inherited_files() {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", error)) {
    const int fd = std::stoi(entry.path().filename());
    if (fd > STDERR_FILENO && internal::sys::fcntl(fd, F_GETFD, intptr_t{0}) == 0)
      internal::sys::close(fd);
  }
  const Descriptor nothing =
      keep_or_fail(internal::sys::open("/dev/null", O_RDWR), "cannot open /dev/null");
  internal::sys::dup2(nothing.get(), STDIN_FILENO);
  if (options().log_path != "stdout") internal::sys::dup2(nothing.get(), STDOUT_FILENO);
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

Program::Program(const std::vector<std::string>& command, const internal::Environment& environment,
                 Board& board)
    : news_(O_NONBLOCK) {
  if (!news_) internal::fail("cannot make a pipe: {}", internal::errno_text(errno));
  news_writer = news_.writer.get();
  noted_quits = &board.quits;

  // Block signals until the handlers that forward them are in place.
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  const Timers timers = take_timers();
  const auto prepare = [&] {
    board.program_id = getpid();
    restore_inheritance(timers);
    return 0;
  };
  // The program gets SIGKILL if the launcher dies, since that signal cannot be forwarded.
  const int code = process_.start({.command = command,
                                   .environment = environment,
                                   .signal_at_parents_death = SIGKILL,
                                   .before_exec = prepare});
  if (code == 0) {
    program_id = process_.id();
    take_over_signals();
    let_go_of_inherited_files();
    witness_.emplace();
  }
  sigemptyset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  if (code != 0)
    internal::fail("cannot run {}: {}", internal::quote(command[0]), internal::errno_text(code));
}

Program::~Program() {
  news_writer = -1;
  noted_quits = nullptr;
}

std::optional<int> Program::status() {
  for (char news = 0; internal::sys::read(news_.reader.get(), &news, 1) > 0;) {
  }
  const std::optional<int> status = process_.poll();
  if (status) program_id = 0;
  return status;
}

void Program::follow_stop(int patience_ms) {
  const int signal = process_.take_stop_signal();
  if (signal == 0 || !Witness::begin_waking(process_.id(), patience_ms)) return;
  struct sigaction earlier = {};
  const struct sigaction stop = {};
  sigaction(signal, &stop, &earlier);
  raise(signal);
  sigaction(signal, &earlier, nullptr);
  Witness::end_waking();
}

void die_as_program_did(int signal) {
  internal::sys::prctl(PR_SET_DUMPABLE, uintptr_t{0});
  internal::die_by(signal);
}

}  // namespace tensan::checker
