// Who is called for a fatal signal, and in what order.

#include "tensan/diag/crash/fatal_signals.h"

#include <algorithm>
#include <cerrno>

#include "tensan/base/sys.h"
#include "tests/diag/harness.h"
#include "tests/support/child.h"
#include "tests/support/seeds.h"

namespace tensan::test {
namespace {

using internal::call_before_dying;
using internal::report_crashes_with;
using internal::resolve_faults_with;
using internal::SignalEvent;

bool resolving(const SignalEvent& /*event*/) {
  say("resolved ");
  errno = EDOM;
  return true;
}
bool declining(const SignalEvent& /*event*/) { return say("declined "), false; }
void reporting(const SignalEvent& /*event*/) { say("report "); }
void last_hook() { say("hook "); }

void handle_plainly(int signal, unsigned flags = 0) {
  struct sigaction action = {};
  action.sa_handler = [](int) { say("program "); };
  action.sa_flags = static_cast<int>(flags);
  sigaction(signal, &action, nullptr);
}

// Returns what was called, and then "died" if the signal ended the process.
std::string course_of(int signal, const std::function<void()>& set_up) {
  const Outcome outcome = run_in_child([&] {
    const struct sigaction unhandled = {};
    sigaction(signal, &unhandled, nullptr);
    __sigaction(signal, &unhandled, nullptr);  // TSan keeps its own handler otherwise.
    set_up();
    errno = EBADF;
    raise(signal);
    say(errno == EBADF ? "went on" : "lost errno");
  });
  // QEMU adds a line of its own when a signal ends the process.
  return outcome.output.substr(0, outcome.output.find("qemu: ")) +
         (outcome.died_by(signal) ? "died" : "");
}

TEST(FatalSignals, HaveOneOrderWhoeverRegistersFirst) {
  std::array<int, 3> order = {0, 1, 2};
  const auto register_all = [&] {
    for (const int which : order) {
      // Each is on a new thread, which waits for ever if an earlier one has kept the lock.
      std::thread([=] {
        if (which == 0) resolve_faults_with(declining);
        if (which == 1) report_crashes_with(reporting);
        if (which == 2) call_before_dying(last_hook);
      }).join();
    }
  };
  do {
    EXPECT_EQ(course_of(SIGSEGV, register_all), "declined report hook died");
  } while (std::ranges::next_permutation(order).found);
  EXPECT_EQ(course_of(SIGBUS, register_all), "report hook died");
}

TEST(FatalSignals, AResolvedFaultGoesNoFurther) {
  const auto set_up = [] {
    handle_plainly(SIGSEGV);
    report_crashes_with(reporting);
    resolve_faults_with(resolving);
  };
  EXPECT_EQ(course_of(SIGSEGV, set_up), "resolved went on");
}

TEST(FatalSignals, AnEarlierHandlerTakesThePlaceOfTheHook) {
  const auto set_up = [](unsigned flags) {
    return [=] {
      handle_plainly(SIGSEGV, flags);
      resolve_faults_with(declining);
      call_before_dying(last_hook);
      raise(SIGSEGV);
    };
  };
  EXPECT_EQ(course_of(SIGSEGV, set_up(0)), "declined program declined program went on");
  EXPECT_EQ(course_of(SIGSEGV, set_up(SA_RESETHAND)), "declined program declined hook died");
}

TEST(FatalSignals, AFaultCannotBeIgnored) {
  const auto set_up = [] {
    std::signal(SIGSEGV, SIG_IGN);
    resolve_faults_with(declining);
  };
  EXPECT_EQ(course_of(SIGSEGV, set_up), "declined died");
}

TEST(FatalSignals, TheHookTakesOnlySignalsThatAreUnhandled) {
  for (const int signal : internal::kFatalSignals) {
    EXPECT_EQ(course_of(signal, [] { call_before_dying(last_hook); }), "hook died");
  }
  EXPECT_TRUE(succeeds_in_child([] {
    std::signal(SIGABRT, SIG_IGN);
    call_before_dying(last_hook);
    return raise(SIGABRT) == 0;
  }));
}

TEST(FatalSignals, OnlyTheReporterDisplacesALaterHandler) {
  const auto set_up = [](void (*register_again)()) {
    return [=] {
      resolve_faults_with(declining);
      handle_plainly(SIGSEGV);
      register_again();
    };
  };
  EXPECT_EQ(course_of(SIGSEGV, set_up([] { resolve_faults_with(declining); })), "program went on");
  EXPECT_EQ(course_of(SIGSEGV, set_up([] { call_before_dying(last_hook); })), "program went on");
  EXPECT_EQ(course_of(SIGSEGV, set_up([] { report_crashes_with(reporting); })),
            "declined report program went on");
}

TEST(DieBy, ASignalThatIsBlockedAndHandled) {
  for (const int signal : {SIGABRT, SIGSEGV, SIGPWR}) {
    EXPECT_TRUE(run_in_child([&] {
                  handle_plainly(signal);
                  block_all_signals();
                  internal::die_by(signal);
                }).died_by(signal));
  }
}

TEST(DieBy, GivesTheShellsStatusIfTheSignalDoesNothing) {
  EXPECT_TRUE(run_in_child([] { internal::die_by(SIGWINCH); }).exited_with(128 + SIGWINCH));
}

TEST(DieBy, TheChosenSignalOnlyIfThereIsOne) {
  const Outcome outcome = run_in_child([] {
    internal::die_if_signal_chosen();
    say("alive");
    internal::choose_final_signal(SIGBUS);
    internal::die_if_signal_chosen();
  });
  EXPECT_TRUE(outcome.died_by(SIGBUS));
  EXPECT_TRUE(outcome.says("^alive"));
}

TEST(CrashLock, HoldsUpOnlyOtherThreads) {
  const auto seen_from_another_thread = [] {
    bool is_crashing = false;
    on_threads(1, [&](size_t) { is_crashing = internal::is_another_thread_crashing(); });
    return is_crashing;
  };
  EXPECT_FALSE(seen_from_another_thread());
  internal::crash_lock().try_claim();
  EXPECT_TRUE(seen_from_another_thread());
  EXPECT_FALSE(internal::is_another_thread_crashing());
  internal::crash_lock().release();
}

}  // namespace
}  // namespace tensan::test
