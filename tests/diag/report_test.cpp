// What publishing a finding adds to it, and what it does to the process.

#include "tensan/diag/report.h"

#include <cstdio>
#include <cstdlib>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/system/clock.h"
#include "tensan/diag/crash/thread_stacks.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/output/output.h"
#include "tests/diag/harness.h"
#include "tests/support/child.h"
#include "tests/support/eventually.h"

namespace tensan::test {
namespace {

using internal::Finding;
using internal::kHang;
using internal::kLostError;
using internal::report_unless_suppressed;

// A stack for each letter, whose one frame has that name. 'p' is a Python stack.
Finding finding_with(std::string_view stacks) {
  Finding finding = {kLostError, "text"};
  for (const char letter : stacks) {
    finding.stacks.push_back(
        {.frames = {{.function = {letter}, .file = "f"}}, .is_python = letter == 'p'});
  }
  return finding;
}

// The same letters for the stacks in a report, with 'T' for the task's.
std::string stacks_in(const std::string& report) {
  std::string letters;
  for (size_t end = 0; (end = report.find("#0 ", end)) != std::string::npos;) {
    end = report.find('\n', end);
    letters += report[end - 1] == 'f' ? report[end - 3] : 'T';
  }
  return letters;
}

TEST(Report, TheTasksStackFollowsTheFaultsOwn) {
  check_alone("", [] {
    Capture errors;
    for (const std::string expected : {"T", "aT", "apT", "aTb", "apTb", "aTbp"}) {
      std::string letters = expected;
      std::erase(letters, 'T');
      Finding finding = finding_with(letters);
      finding.fields = {{"case", expected}};
      work_for_task("running");
      internal::report(finding);
      EXPECT_EQ(stacks_in(errors.take().output), expected);

      internal::report(in_task(finding, {"named", trace_at(0x1000)}));
      const Outcome named = errors.take();
      EXPECT_EQ(stacks_in(named.output), expected);
      EXPECT_TRUE(named.says("\ntask 'named' was pushed here:\n    #0 0x1000 "));
    }
  });
}

TEST(Report, AsTextAndAsJson) {
  check_alone("", [] {
    const FakeLauncher& launcher = FakeLauncher::embed();
    work_for_task("scale");
    Finding finding = finding_with("ap");
    finding.hint = "the hint";
    finding.fields = {{"routine", "dgemm"}};
    internal::report(finding);
    EXPECT_EQ(launcher.calls, "warning text json ");
    EXPECT_EQ(launcher.text, fmt::format("=={}==WARNING: tensan: lost-error\ntext\n"
                                         "    #0 0x0 in a f\n"
                                         "  in Python:\n    #0 in p f\n"
                                         "task 'scale' was pushed here:\n"
                                         "    #0 0x7a5c (<unknown module>)\n"
                                         "hint: the hint\nSUMMARY: tensan: lost-error f in p\n",
                                         getpid()));
    EXPECT_TRUE(Outcome{.output = launcher.json}.says(
        fmt::format(R"("pid":{},"task":"scale","hint":"the hint","routine":"dgemm")", getpid())));
  });
}

TEST(Report, TheTextIsFinishedBeforeTheJsonStarts) {
  const Outcome outcome = run_alone("halt_on_error=0", [] {
    internal::divert_reports(STDERR_FILENO, STDERR_FILENO);
    internal::report({kHang, "text"});
    say("a diverted error must end the process");
  });
  EXPECT_TRUE(outcome.exited_with(66));
  EXPECT_TRUE(outcome.says("^==~\ntext\nSUMMARY: tensan: hang\n[{]~[}]\n$"));
}

TEST(Report, HasRoomForThreeFullPythonStacks) {
  check_alone("", [] {
    Capture errors;
    Finding finding = finding_with("pppp");
    for (internal::Stack& stack : finding.stacks) stack.frames.resize(32, stack.frames[0]);
    internal::report(finding);
    const Outcome text = errors.take();
    EXPECT_EQ(text.count(" in p f\n"), 96U);
    EXPECT_EQ(text.count("#31 "), 3U);
  });
}

TEST(Report, LeavesTensansOwnFramesOffTheTopOfAStack) {
  check_alone("", [] {
    Capture errors;
    Finding finding = {kLostError, "text", {internal::stack_at("", StackTrace())}};
    finding.stacks[0].frames = {{.file = "src/tensan/diag/error.cpp"}, {.file = "user.cpp"}};
    internal::report(finding);
    EXPECT_TRUE(errors.take().says("text\n    #0 0x0 user.cpp\nSUMMARY"));
  });
}

TEST(Report, NeverTakesOneOfManyFindingsForAnother) {
  const Scratch scratch;
  check_alone("suppressions=" + scratch.write("rules", "lost-error:^known$"), [] {
    constexpr size_t kFindings = 1200;
    Capture errors;
    for (const std::string task : {"known", "new"}) {
      for (size_t i = 0; i < kFindings; ++i) {
        const Finding finding = {.kind = kLostError, .message = std::to_string(i), .task = task};
        ASSERT_EQ(report_unless_suppressed(finding), task == "new");
      }
    }
    EXPECT_EQ(errors.take().count("SUMMARY"), kFindings);
  });
}

TEST(Report, SaysWhetherAFindingCountsEvenIfItIsARepeat) {
  const Scratch scratch;
  const std::string rules = scratch.write("rules", "wrong-result:*");
  const Outcome outcome = run_alone("halt_on_error=0:suppressions=" + rules, [] {
    std::string answers;
    for (const internal::FindingKind kind : {kLostError, kHang, internal::kWrongResult}) {
      for (int i = 0; i < 2; ++i) answers += report_unless_suppressed({kind, "text"}) ? 'y' : 'n';
    }
    say(answers);
  });
  EXPECT_TRUE(outcome.says("\nyyyynn$"));
}

TEST(Report, OnlyPrintingAnErrorNamesNoTaskAndEndsNothing) {
  check_alone("", [] {
    Capture errors;
    work_for_task("scale");
    internal::print_finding({kHang, "text"});
    EXPECT_TRUE(errors.take().says("^==[0-9]+==ERROR: tensan: hang\ntext\nSUMMARY~\n$"));
  });
}

// Returns what the program had printed, but not flushed, when `end` was called.
Outcome with_buffered_output(const std::string& options, void (*end)()) {
  return run_alone(options, [&] {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    std::fputs("buffered", stdout);
    end();
  });
}

TEST(ExitStatus, TheProgramsOutputIsNotLost) {
  for (const char* options : {"exitcode=9", "exitcode=9:halt_on_error=0"}) {
    const Outcome outcome = with_buffered_output(options, [] { internal::report({kHang, ""}); });
    EXPECT_TRUE(outcome.exited_with(9));
    EXPECT_TRUE(outcome.says("buffered"));
  }
}

TEST(ExitStatus, HaltingDoesNotWaitForTheLockOfStandardOutput) {
  const Outcome outcome = with_buffered_output("", [] {
    const Bystander printer("printer", [] { flockfile(stdout); });
    alarm(20);
    internal::halt();
  });
  EXPECT_TRUE(outcome.exited_with(66));
}

TEST(ExitStatus, IsNotInheritedByAChild) {
  const Outcome outcome = run_alone("halt_on_error=0", [] {
    internal::report({kHang, ""});
    say(run_in_child([] { std::exit(0); }).exited_with(0) ? "the child passed" : "");
  });
  EXPECT_TRUE(outcome.exited_with(66));
  EXPECT_TRUE(outcome.says("the child passed"));
}

TEST(ExitStatus, IsLeftToALauncherThatListens) {
  for (const bool is_listening : {false, true}) {
    const Outcome outcome = run_alone("halt_on_error=0", [&] {
      FakeLauncher::embed().is_listening = is_listening;
      internal::report({kHang, ""});
    });
    EXPECT_TRUE(outcome.exited_with(is_listening ? 0 : 66));
  }
}

TEST(ExitStatus, TheHookSeesWhatItsThreadPreparedForIt) {
  const Outcome outcome = run_alone("", [] {
    static int status = 1;
    static std::atomic<bool> is_set = false;  // Relaxed, so that it orders nothing.
    std::thread([] {
      status = 7;
      internal::call_before_halting([] { _exit(status); });
      is_set.store(true, std::memory_order_relaxed);
    }).detach();
    eventually([] { return is_set.load(std::memory_order_relaxed); });
    internal::halt();
  });
  EXPECT_TRUE(outcome.exited_with(7));
}

// Whether another thread's report would have to wait until it gives up.
bool is_report_lock_held(double timeout_seconds) {
  const internal::ShownToTsan shown;
  const internal::Stopwatch watch;
  std::thread([] { const internal::ReportLock lock; }).join();
  return watch.seconds() >= 4 * timeout_seconds;
}

TEST(ReportLock, IsHeldWhileAnyReportIsWritten) {
  check_alone("report_timeout_ms=10:symbolizer=/nonexistent", [] {
    FakeLauncher& launcher = FakeLauncher::embed();
    launcher.before_message = [&] {
      launcher.calls += is_report_lock_held(0.01) ? "" : "unlocked ";
    };
    internal::report({kLostError, "one"});
    internal::print_finding({kLostError, "two"});
    print_thread_stacks();
    internal::print_with_all_stacks({.kind = kHang}, FakeSignal(SIGQUIT, 0, 0, 1, 0).context);
    EXPECT_EQ(launcher.calls, "warning text json warning text json text error text json ");
  });
}

TEST(ReportLock, IsReleasedOnlyByItsFirstHolder) {
  check_alone("report_timeout_ms=10", [] {
    const internal::ReportLock outer;
    {
      const internal::ReportLock inner;
    }
    EXPECT_TRUE(is_report_lock_held(0.01));
    EXPECT_TRUE(is_report_lock_held(0.01)) << "a thread that gave up has released it";
  });
}

TEST(ReportLock, IsFreeAfterAReport) {
  check_alone("report_timeout_ms=5000", [] {
    internal::report({kLostError, "text"});
    EXPECT_FALSE(is_report_lock_held(5));
  });
}

}  // namespace
}  // namespace tensan::test
