// The launcher's dealings with other processes. Each test runs in a process of its own, since it
// changes how signals are handled. tests/run has those that a user could try.

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cerrno>
#include <memory>
#include <thread>

#include "tensan/checker/launcher/asking.h"
#include "tensan/checker/launcher/program.h"
#include "tensan/checker/launcher/witness.h"
#include "tests/checker/launcher/boards.h"
#include "tests/support/child.h"
#include "tests/support/errors.h"
#include "tests/support/failing_calls.h"

namespace tensan::checker {
namespace {

// An expectation that fails in `body` prints something.
void in_child(const std::function<void()>& body) {
  const test::Outcome outcome = test::run_in_child([&] {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    body();
  });
  EXPECT_TRUE(outcome.exited_with(0));
  EXPECT_EQ(outcome.output, "");
}

sigset_t set_of(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

bool is_woken_within(int milliseconds) {
  const sigset_t wanted = set_of(SIGCONT);
  const timespec limit = {milliseconds / 1000, (milliseconds % 1000) * 1'000'000L};
  return sigtimedwait(&wanted, nullptr, &limit) == SIGCONT;
}

void stop(pid_t child) {
  kill(child, SIGSTOP);
  waitpid(child, nullptr, WUNTRACED);
}

// Starts a child that calls `prepare`, and then idles until this process ends.
pid_t start_idler(const std::function<void()>& prepare = [] {}) {
  internal::Pipe ready;
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prepare();
    ready.writer = Descriptor();
    while (true) pause();
  }
  ready.writer = Descriptor();
  char nothing = 0;
  EXPECT_EQ(read(ready.reader.get(), &nothing, 1), 0);
  return child;
}

// Waits, for however long it takes, until the witness has dealt with every earlier request.
void catch_up() {
  do {
    kill(Witness::process(), SIGUSR2);
  } while (!Witness::also_received(SIGUSR2));
}

// Unlike also_received(), this does not give up on a witness that is short of CPU time.
bool answer_about(int signal) {
  for (bool has_timed_out = true; has_timed_out;) {
    const internal::Deadline patience(1);
    if (Witness::also_received(signal)) return true;
    has_timed_out = patience.passed();
  }
  return false;
}

TEST(Witness, TellsOnceOfEachSignalThatItGot) {
  in_child([] {
    const Witness witness;
    for (const int signal : {SIGHUP, SIGTERM, SIGRTMAX}) {
      kill(Witness::process(), signal);
      EXPECT_FALSE(answer_about(SIGINT));
      EXPECT_TRUE(answer_about(signal));
      EXPECT_FALSE(answer_about(signal));
    }
  });
}

TEST(Witness, ALateAnswerIsNotTakenForTheNext) {
  in_child([] {
    const Witness witness;
    kill(Witness::process(), SIGTERM);
    {
      const test::FailingCalls giving_up("poll", {.error = EINTR});
      EXPECT_FALSE(Witness::also_received(SIGTERM));
    }
    EXPECT_FALSE(answer_about(SIGINT));
  });
}

TEST(Witness, HoldsNoFileOfTheLaunchersAndIsGoneAtTheEnd) {
  in_child([] {
    for (const bool is_stopped : {false, true}) {
      {
        const Witness witness;
        catch_up();
        EXPECT_EQ(test::count_descriptors(std::to_string(Witness::process())), 1);
        if (is_stopped) stop(Witness::process());
      }
      EXPECT_EQ(Witness::process(), 0);
      EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
    }
  });
}

TEST(Witness, IfItCannotStartHasSeenNothing) {
  in_child([] {
    for (const char* call : {"socketpair", "fork"}) {
      const test::FailingCalls failing(call, {.error = ENOMEM});
      const Witness witness;
      EXPECT_EQ(Witness::process(), 0);
      EXPECT_FALSE(Witness::also_received(SIGTERM));
      EXPECT_FALSE(Witness::begin_waking(getpid(), -1));
    }
  });
}

TEST(Witness, IfItCannotStartKillsNothingAtTheEnd) {
  in_child([] {
    setpgid(0, 0);
    const pid_t program = start_idler();
    {
      const test::FailingCalls failing("fork", {.error = ENOMEM});
      const Witness witness;
    }
    EXPECT_EQ(waitpid(program, nullptr, WNOHANG), 0);
  });
}

TEST(Witness, WakesTheLauncherOnlyWhileAskedToAndOnlyWhenDue) {
  in_child([] {
    constexpr int kSeveralLooksMs = 50;
    constexpr int kFailingMs = 20'000;
    const pid_t program = start_idler([] { prctl(PR_SET_NAME, "a) R (b"); });
    const Witness witness;
    const auto end_waking = [] {
      Witness::end_waking();
      catch_up();
      is_woken_within(0);
    };

    stop(program);
    EXPECT_TRUE(Witness::begin_waking(program, /*patience_ms=*/-1));
    EXPECT_FALSE(is_woken_within(kSeveralLooksMs));
    catch_up();  // A question does not end the watch.
    kill(program, SIGCONT);
    EXPECT_TRUE(is_woken_within(kFailingMs));
    end_waking();
    EXPECT_FALSE(is_woken_within(kSeveralLooksMs));

    stop(program);
    for (const int patience_ms : {0, kSeveralLooksMs}) {
      const internal::Deadline patience(patience_ms / 1e3);
      Witness::begin_waking(program, patience_ms);
      EXPECT_TRUE(is_woken_within(kFailingMs));
      EXPECT_TRUE(patience.passed());
      end_waking();
    }
  });
}

TEST(Program, IsNotStartedWithoutAPipe) {
  in_child([] {
    const auto board = std::make_unique<Board>();
    const test::FailingCalls failing("pipe2", {.error = EMFILE}, /*spared=*/0, /*times=*/1);
    EXPECT_ERROR(Program({"true"}, {}, *board), "cannot make a pipe: Too many open files");
  });
}

TEST(Program, ItsEndIsNewsUntilItsStatusIsRead) {
  in_child([] {
    const auto board = std::make_unique<Board>();
    Program program({"sh", "-c", "exit 3"}, {}, *board);
    pollfd news = {program.news_fd(), POLLIN, 0};
    while (poll(&news, 1, -1) < 0) {
    }
    EXPECT_EQ(program.status(), W_EXITCODE(3, 0));
    EXPECT_EQ(poll(&news, 1, 0), 0);
  });
}

TEST(Program, AFaultInTheLauncherEndsTheLauncher) {
  const test::Outcome outcome = test::run_in_child([] {
    std::signal(SIGILL, SIG_DFL);
    const auto board = std::make_unique<Board>();
    const Program program({"sleep", "600"}, {}, *board);
    __builtin_trap();
  });
  EXPECT_TRUE(outcome.died_by(SIGILL) || outcome.died_by(SIGTRAP)) << outcome.status;
}

// Plays a hung process.
Board* hung_board = nullptr;
void answer_timeouts() {
  std::signal(kRequestSignal, [](int) { ++hung_board->answers; });
}
void block_timeouts() {
  const sigset_t blocked = set_of(kRequestSignal);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
}

// Times out the processes that `start` starts. The exit status is how many of them answered.
test::Outcome time_out(const std::string& options, const std::function<void()>& start) {
  return test::run_alone(options, [&] {
    Collector collector(std::nullopt, "", /*timeout_s=*/1.5);
    hung_board = &collector.board();
    start();
    end_hung_processes(collector);
    // Each has been killed by now, so this ends.
    while (wait(nullptr) > 0) {
    }
    _exit(static_cast<int>(hung_board->answers));
  });
}

TEST(Timeout, AddsNothingIfEveryProcessAnswers) {
  const auto answer_on_another_thread = [] {
    answer_timeouts();
    std::thread(pause).detach();
    block_timeouts();
  };
  const test::Outcome one =
      time_out("report_timeout_ms=100000", [] { stop(start_idler(answer_timeouts)); });
  const test::Outcome two = time_out("report_timeout_ms=100000", [&] {
    start_idler(answer_timeouts);
    start_idler(answer_on_another_thread);
  });
  EXPECT_TRUE(one.exited_with(1));
  EXPECT_TRUE(two.exited_with(2));
  EXPECT_EQ(one.output + two.output, "");
}

TEST(Timeout, NamesTheProcessesThatCannotAnswer) {
  const test::Outcome outcome = time_out("report_timeout_ms=100000", [] {
    start_idler(answer_timeouts);
    start_idler([] { prctl(PR_SET_NAME, "blocked"), answer_timeouts(), block_timeouts(); });
    stop(start_idler([] { prctl(PR_SET_NAME, "unchecked"); }));
  });
  EXPECT_TRUE(outcome.exited_with(1));
  EXPECT_TRUE(
      outcome.says("hang\n~after the timeout of 1.5 s, and not all of it gave its stacks\n"));
  EXPECT_TRUE(outcome.says("\n  process [0-9]+ 'blocked', "));
  EXPECT_TRUE(outcome.says("\n  process [0-9]+ 'unchecked', T .stopped.\n"));
  EXPECT_EQ(outcome.count("\n  process "), 2);
}

TEST(Timeout, IsReportedEvenIfNoAnswerComes) {
  const test::Outcome mute = time_out("report_timeout_ms=1", [] {
    start_idler([] { std::signal(kRequestSignal, [](int) { _exit(0); }); });
  });
  const test::Outcome gone = time_out("", [] {});
  for (const test::Outcome& outcome : {mute, gone}) {
    EXPECT_TRUE(outcome.exited_with(0));
    EXPECT_TRUE(outcome.says("hang\n~not all of it gave its stacks\n"));
  }
}

TEST(Stacks, AProcessThatGivesNoneIsNamedAndIsLeftAsItIs) {
  const auto ask = [](bool has_mute) {
    return test::run_alone("report_timeout_ms=100000", [&] {
      Collector collector(std::nullopt, "", /*timeout_s=*/0);
      hung_board = &collector.board();
      start_idler(answer_timeouts);
      if (has_mute) stop(start_idler([] { prctl(PR_SET_NAME, "mute"); }));
      show_all_stacks(collector);
      _exit(waitpid(-1, nullptr, WNOHANG | WCONTINUED) == 0 ? static_cast<int>(hung_board->answers)
                                                            : 0);
    });
  };
  EXPECT_EQ(ask(false).output, "");
  const test::Outcome outcome = ask(true);
  EXPECT_TRUE(outcome.exited_with(1));
  EXPECT_TRUE(outcome.says("not every process gave its stacks; .*\n  process [0-9]+ 'mute', T"));
}

}  // namespace
}  // namespace tensan::checker
