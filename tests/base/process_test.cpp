#include "tensan/base/system/process.h"

#include <gtest/gtest.h>

#include <cerrno>

#include "tensan/base/descriptor.h"
#include "tensan/base/system/process_tree.h"
#include "tests/support/alone.h"
#include "tests/support/eventually.h"
#include "tests/support/failing_calls.h"

namespace tensan::internal {
namespace {

// Starts a shell in the background, with its output in the scratch folder's "log".
Process start_script(const test::Scratch& scratch, const std::string& script) {
  const Descriptor log =
      Descriptor::keep_private(sys::open(scratch.write("log", "").c_str(), O_WRONLY));
  ProcessSpec spec = {.command = {"sh", "-c", script}, .log_fd = log.get()};
  spec.environment.set("GREETING", "hello");
  Process process;
  EXPECT_EQ(process.start(spec), 0);
  return process;
}

int status_of(Process& process) {
  EXPECT_TRUE(test::eventually([&] { return process.poll().has_value(); }));
  return shell_status(process.poll().value_or(0));
}

TEST(Process, GetsItsEnvironmentAndGivesItsOutputAndStatus) {
  const test::Scratch scratch;
  Process process = start_script(scratch, "cat; echo $GREETING; echo oops >&2; exit 3");
  EXPECT_EQ(status_of(process), 3);
  EXPECT_EQ(scratch.read("log"), "hello\noops\n");
  process = start_script(scratch, "kill -TERM $$");
  EXPECT_EQ(status_of(process), 128 + SIGTERM);
}

TEST(Environment, PrependsToWhatWasSetBefore) {
  Environment environment;
  environment.set("FOLDERS", "");
  environment.prepend("FOLDERS", "last");
  environment.prepend("FOLDERS", "first");
  EXPECT_EQ(environment.variables().back(), "FOLDERS=first:last");
}

TEST(Process, SaysWhyItCannotStart) {
  EXPECT_EQ(Process().start({.command = {"/nonexistent/program"}}), ENOENT);
  EXPECT_EQ(Process().start({.command = {"true"}, .before_exec = [] { return EDOM; }}), EDOM);
  for (const char* call : {"pipe2", "fcntl", "fork", "execvpe"}) {
    const test::FailingCalls failing(call, {.error = EMFILE});
    EXPECT_EQ(Process().start({.command = {"true"}}), EMFILE) << call;
  }
}

TEST(ProcessTree, KillsEveryDescendantButTheSpared) {
  const test::Scratch scratch;
  Process shell = start_script(scratch, "setsid sleep 100 & sleep 100 & wait");
  ASSERT_TRUE(test::eventually([] { return descendants().size() == 3; }));
  EXPECT_EQ(descendants()[0].id, shell.id());
  EXPECT_EQ(threads_of(shell.id()).at(0).at("Name"), "sh");
  EXPECT_TRUE(descendants(/*spared=*/shell.id()).empty());
  kill_descendants(Deadline(30), pause_briefly);
  EXPECT_TRUE(descendants().empty());
  EXPECT_EQ(status_of(shell), 128 + SIGKILL);
}

}  // namespace
}  // namespace tensan::internal
