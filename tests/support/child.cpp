#include "tests/support/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <exception>
#include <fstream>
#include <sstream>
#include <system_error>

#include "tensan/base/descriptor.h"

namespace tensan::test {
namespace {

// The limit is reached only when a test is failing.
bool ends_in_time(pid_t child) {
  constexpr int kPatienceMs = 30'000;
  const internal::Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
  pollfd request = {.fd = process.get(), .events = POLLIN, .revents = 0};
  int ready = 0;
  while (process && (ready = poll(&request, 1, kPatienceMs)) < 0 && errno == EINTR) {
  }
  return ready > 0;
}

// Returns the wait status. A child that hangs dies by SIGKILL.
int fork_and_wait(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    try {
      _exit(body() ? 0 : 1);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "the child threw: %s\n", error.what());
      _exit(1);
    }
  }

  // A child that is stuck in the unwinder has every other signal blocked.
  if (!ends_in_time(child)) kill(child, SIGKILL);
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace

Outcome run_in_child(const std::function<void()>& body) {
  const internal::Descriptor log(memfd_create("log", 0));
  std::fflush(stdout);
  const int status = fork_and_wait([&] {
    constexpr rlimit kNoCoreDumps = {};
    setrlimit(RLIMIT_CORE, &kNoCoreDumps);
    fcntl(log.get(), F_SETFL, O_APPEND);
    dup2(log.get(), STDOUT_FILENO);
    dup2(log.get(), STDERR_FILENO);
    body();
    return true;
  });
  std::ostringstream output;
  output << std::ifstream("/proc/self/fd/" + std::to_string(log.get())).rdbuf();
  return {status, output.str()};
}

testing::AssertionResult succeeds_in_child(const std::function<bool()>& body) {
  // At _exit, TSan would report the parent's threads that had ended but had not been joined. A
  // child cannot join those. Any other report has ended the child already.
  const int status = fork_and_wait([&] { return syscall(SYS_exit_group, body() ? 0 : 1) == 0; });
  if (status == SIGKILL) return testing::AssertionFailure() << "the child hung";
  if (WIFSIGNALED(status)) return testing::AssertionFailure() << "signal " << WTERMSIG(status);
  if (status != 0) return testing::AssertionFailure() << "exit status " << WEXITSTATUS(status);
  return testing::AssertionSuccess();
}

}  // namespace tensan::test
