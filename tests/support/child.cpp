#include "tests/support/child.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <exception>

#include "tests/support/eventually.h"

namespace tensan::test {

testing::AssertionResult succeeds_in_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child < 0) return testing::AssertionFailure() << "fork failed";
  if (child == 0) {
    try {
      _exit(body() ? 0 : 1);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "the child threw: %s\n", error.what());
      _exit(1);
    }
  }

  int status = 0;
  if (!eventually([&] { return waitpid(child, &status, WNOHANG) == child; })) {
    kill(child, SIGKILL);  // A child that is stuck in the unwinder has every other signal blocked.
    waitpid(child, &status, 0);
    return testing::AssertionFailure() << "the child hung";
  }
  if (WIFSIGNALED(status)) return testing::AssertionFailure() << "signal " << WTERMSIG(status);
  if (status != 0) return testing::AssertionFailure() << "exit status " << WEXITSTATUS(status);
  return testing::AssertionSuccess();
}

}  // namespace tensan::test
