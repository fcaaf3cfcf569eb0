#include "tensan/diag/crash/interrupt.h"

#include <array>
#include <cerrno>
#include <latch>
#include <set>
#include <vector>

#include "tensan/base/build.h"
#include "tensan/base/system/thread.h"
#include "tests/diag/harness.h"
#include "tests/support/child.h"
#include "tests/support/eventually.h"
#include "tests/support/failing_calls.h"

namespace tensan::test {
namespace {

using internal::Deadline;
using internal::Interrupter;

// A test that waits this long has failed.
constexpr double kForEver = 20;

std::atomic<pid_t> ran_on = 0;
void note_thread(const ucontext_t& /*context*/) { ran_on = gettid(); }

std::atomic<bool> may_finish = false;
void linger(const ucontext_t& context) {
  note_thread(context);
  eventually([] { return may_finish.load(); });
}

// Returns once `thread` is inside linger().
void start_lingering(Interrupter& interrupter, pid_t thread) {
  may_finish = false;
  ASSERT_TRUE(eventually([&] {
    EXPECT_FALSE(interrupter.run_on(thread, Deadline(0.01)));
    return ran_on == thread;
  }));
}

TEST(ThreadLister, ListsEachOfManyThreadsOnce) {
  std::latch listed(1);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 40; ++i) threads.emplace_back([&] { listed.wait(); });
  std::multiset<pid_t> expected;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task"))
    expected.insert(std::stoi(entry.path().filename()));

  std::multiset<pid_t> found;
  internal::ThreadLister lister;
  while (const pid_t thread = lister.next()) found.insert(thread);
  EXPECT_EQ(found, expected);
  EXPECT_EQ(lister.next(), 0);
  listed.count_down();
}

TEST(Interrupter, WaitsForTheFunctionToFinishOnThatThread) {
  const Bystander first("first");
  const Bystander second("second");
  Interrupter interrupter([](const ucontext_t& context) {
    usleep(30'000);
    note_thread(context);
  });
  for (const pid_t thread : {first.id(), second.id()}) {
    const Deadline deadline(kForEver);
    EXPECT_TRUE(interrupter.run_on(thread, deadline));
    EXPECT_EQ(ran_on, thread);
    EXPECT_FALSE(deadline.passed());
  }
}

TEST(Interrupter, LeavesErrnoAlone) {
  Interrupter interrupter([](const ucontext_t&) { errno = EDOM; });
  EXPECT_TRUE(interrupter.run_on(gettid(), Deadline(kForEver)));
  EXPECT_NE(errno, EDOM);
}

TEST(Interrupter, GivesUpAtOnceOnAThreadThatCannotAnswer) {
  const Bystander hearing("hearing", [] {
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGURG);
    pthread_sigmask(SIG_SETMASK, &others, nullptr);
  });
  Interrupter interrupter(note_thread);
  const Deadline deadline(kForEver);
  EXPECT_FALSE(interrupter.run_on(INT32_MAX, deadline));
  {
    const FailingCalls failing("tgkill", {.error = EAGAIN});
    EXPECT_FALSE(interrupter.run_on(hearing.id(), deadline));
  }
  EXPECT_TRUE(interrupter.run_on(hearing.id(), deadline));
  EXPECT_FALSE(deadline.passed());
}

TEST(Interrupter, LeavesNoSignalPendingOnAThreadThatBlocksIt) {
  std::thread([] {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGURG, SIGUSR1, SIGUSR2}) sigaddset(&signals, signal);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    Interrupter interrupter(note_thread);
    EXPECT_FALSE(interrupter.run_on(gettid(), Deadline(kForEver)));
    sigpending(&signals);
    EXPECT_EQ(sigismember(&signals, SIGURG), 0);
  }).join();
}

TEST(Interrupter, AsksAgainIfAThreadBlocksTheSignalBriefly) {
  static sigset_t earlier;
  pthread_sigmask(SIG_BLOCK, nullptr, &earlier);
  block_all_signals();
  internal::sys::set_injector([](const char* call) {
    if (std::string_view(call) == "close") pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
    return internal::sys::Fault();
  });
  EXPECT_TRUE(Interrupter(note_thread).run_on(gettid(), Deadline(kForEver)));
  internal::sys::set_injector(nullptr);
}

TEST(Interrupter, DoesNotWaitForAMainThreadThatHasEnded) {
  const Outcome outcome = run_in_child([] {
    std::thread([] {
      std::array<char, 64> buffer;
      eventually([&] {
        const std::string_view status = internal::read_thread_file(getpid(), "stat", buffer);
        return status.find(") Z ") != std::string_view::npos;
      });
      const Deadline deadline(kForEver);
      const bool has_run = Interrupter(note_thread).run_on(getpid(), deadline);
      syscall(SYS_exit_group, has_run || deadline.passed() ? 1 : 7);
    }).detach();
    syscall(SYS_exit, 0);
  });
  EXPECT_TRUE(outcome.exited_with(7));
}

TEST(Interrupter, StopsWaitingForAThreadThatBlocksTheSignalJustThen) {
  std::thread([] {
    Interrupter interrupter(note_thread);
    internal::sys::set_injector([](const char* call) {
      if (std::string_view(call) == "tgkill") block_all_signals();
      return internal::sys::Fault();
    });
    const Deadline deadline(kForEver);
    EXPECT_FALSE(interrupter.run_on(gettid(), deadline));
    internal::sys::set_injector(nullptr);
    EXPECT_FALSE(deadline.passed());
  }).join();
}

// Otherwise a thread that is descheduled as it enters the handler is given up on.
TEST(Interrupter, AThreadInTheHandlerDoesNotSeemToBlockTheSignal) {
  static std::atomic<int> is_blocked = -1;
  Interrupter interrupter([](const ucontext_t&) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    is_blocked = sigismember(&blocked, SIGURG);
  });
  EXPECT_TRUE(interrupter.run_on(gettid(), Deadline(kForEver)));
  EXPECT_TRUE(is_blocked == 0 || internal::kTsan);  // TSan blocks every signal in a handler.
}

TEST(Interrupter, RunsNothingElseUntilALateFunctionFinishes) {
  const Bystander slow("slow");
  const Bystander other("other");
  Interrupter interrupter(linger);
  start_lingering(interrupter, slow.id());
  EXPECT_FALSE(interrupter.run_on(other.id(), Deadline(kForEver)));
  EXPECT_EQ(ran_on, slow.id());
  may_finish = true;
  EXPECT_TRUE(eventually([&] { return interrupter.run_on(other.id(), Deadline(kForEver)); }));
}

TEST(Interrupter, WorksInAChildThatWasForkedDuringARequest) {
  const Bystander slow("slow");
  Interrupter interrupter(linger);
  start_lingering(interrupter, slow.id());
  // TSan runs no signal handler in the child of a process with several threads.
  if (!internal::kTsan) {
    EXPECT_TRUE(succeeds_in_child(
        [] { return Interrupter(note_thread).run_on(gettid(), Deadline(kForEver)); }));
  }
  may_finish = true;
}

TEST(Interrupter, PassesOnASignalThatItDidNotSend) {
  struct sigaction with_info = {};
  with_info.sa_flags = SA_SIGINFO;
  with_info.sa_sigaction = [](int, siginfo_t* info, void*) {
    say(info->si_signo == SIGURG ? "informed " : "misinformed ");
  };
  const auto raise_meanwhile = [] {
    const Interrupter interrupter([](const ucontext_t&) { say("function "); });
    raise(SIGURG);
  };
  const Outcome outcome = run_in_child([&] {
    for (const sighandler_t handler : {SIG_DFL, SIG_IGN, +[](int) { say("plain "); }}) {
      std::signal(SIGURG, handler);
      raise_meanwhile();
    }
    sigaction(SIGURG, &with_info, nullptr);
    raise_meanwhile();
  });
  EXPECT_TRUE(outcome.exited_with(0));
  EXPECT_EQ(outcome.output, "plain informed ");
}

}  // namespace
}  // namespace tensan::test
