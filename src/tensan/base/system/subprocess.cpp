#include "tensan/base/system/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "tensan/base/build.h"
#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"

// clone, under a name that the sanitizers do not intercept.
extern "C" int __clone(  // NOLINT(readability-identifier-naming)
    int (*main)(void*), void* stack, int flags, void* argument, ...) noexcept;

namespace tensan::internal {
namespace {

struct Launch {
  const char* path;
  const char* const* arguments;
  int output;
};

// Shares the parent's memory, so it makes system calls and nothing else.
TENSAN_UNINSTRUMENTED int become_program(void* argument) {
  const Launch* launch = static_cast<const Launch*>(argument);
  const char* no_environment = nullptr;
  TENSAN_SYSCALL(setpgid, 0, 0);
  TENSAN_SYSCALL(prctl, PR_SET_PDEATHSIG, SIGKILL);
  TENSAN_SYSCALL(dup3, launch->output, STDOUT_FILENO, 0);
  TENSAN_SYSCALL(fcntl, STDOUT_FILENO, F_SETFD, 0);  // In case the pipe was given that number.
  const long null = TENSAN_SYSCALL(openat, AT_FDCWD, "/dev/null", O_RDWR);
  TENSAN_SYSCALL(dup3, null, STDIN_FILENO, 0);
  TENSAN_SYSCALL(dup3, null, STDERR_FILENO, 0);
  TENSAN_SYSCALL(execve, launch->path, launch->arguments, &no_environment);
  return 127;
}

pid_t spawn(Launch launch, std::span<char> stack) {
  // None of the program's handlers may run in the child.
  const uint64_t all = UINT64_MAX;
  uint64_t before = 0;
  TENSAN_SYSCALL(rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
  char* top = stack.data() + stack.size();
  top -= reinterpret_cast<uintptr_t>(top) % 16;
  const pid_t child = __clone(become_program, top, CLONE_VM | CLONE_VFORK | SIGCHLD, &launch);
  TENSAN_SYSCALL(rt_sigprocmask, SIG_SETMASK, &before, nullptr, sizeof before);
  return child;
}

// Keeps the end of one child from the program, which may go on after our report. Another thread
// that accepts SIGCHLD can still get the signal.
class HiddenChild {
 public:
  // A signal that has no handler is best left unblocked: the kernel then drops it.
  HiddenChild() {
    struct sigaction action = {};
    __sigaction(SIGCHLD, nullptr, &action);
    const bool has_handler = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
    TENSAN_SYSCALL(rt_sigprocmask, SIG_BLOCK, has_handler ? &kSignal : nullptr, &blocked_,
                   sizeof kSignal);
  }
  HiddenChild(const HiddenChild&) = delete;
  HiddenChild& operator=(const HiddenChild&) = delete;
  ~HiddenChild() {
    TENSAN_SYSCALL(rt_sigprocmask, SIG_SETMASK, &blocked_, nullptr, sizeof kSignal);
  }

  // The signal is put back if it may also stand for one of the program's own children.
  static void take_signal_of(pid_t child) {
    const timespec no_wait = {};
    siginfo_t info = {};
    siginfo_t other = {};
    if (TENSAN_SYSCALL(rt_sigtimedwait, &kSignal, &info, &no_wait, sizeof kSignal) < 0) return;
    TENSAN_SYSCALL(waitid, P_ALL, 0, &other, WEXITED | WSTOPPED | WNOHANG | WNOWAIT, nullptr);
    if (info.si_pid != child || other.si_pid != 0) TENSAN_SYSCALL(kill, getpid(), SIGCHLD);
  }

 private:
  static constexpr uint64_t kSignal = uint64_t{1} << (SIGCHLD - 1);

  uint64_t blocked_ = 0;
};

size_t read_until_closed(int fd, std::span<char> buffer, const Deadline& deadline) {
  size_t size = 0;
  while (size < buffer.size() && !deadline.passed()) {
    pollfd readable = {.fd = fd, .events = POLLIN, .revents = 0};
    if (sys::poll(&readable, 1, deadline.milliseconds_left()) <= 0) continue;
    const ssize_t count = sys::read(fd, buffer.data() + size, buffer.size() - size);
    if (count == 0 || (count < 0 && errno != EINTR)) break;
    if (count > 0) size += static_cast<size_t>(count);
  }
  return size;
}

}  // namespace

std::string_view read_program_output(const char* path, const char* const* arguments,
                                     std::span<char> buffer, const Deadline& deadline) noexcept {
  std::array<int, 2> ends;
  constexpr size_t kLeastStackBytes = 16384;
  if (buffer.size() < kLeastStackBytes || sys::pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  const HiddenChild hidden;
  // `buffer` doubles as the child's stack: the child has called exec before any output arrives.
  const pid_t child = spawn({path, arguments, ends[1]}, /*stack=*/buffer);
  sys::close(ends[1]);
  const size_t size = child > 0 ? read_until_closed(ends[0], buffer, deadline) : 0;
  sys::close(ends[0]);
  if (child > 0) {
    sys::kill(-child, SIGKILL);
    // Give up on a child that is stuck in the kernel, for example on a dead network mount.
    const Deadline patience(0.1);
    while (sys::waitpid(child, nullptr, WNOHANG) == 0 && !patience.passed()) pause_briefly();
    HiddenChild::take_signal_of(child);
  }
  return {buffer.data(), size};
}

}  // namespace tensan::internal
