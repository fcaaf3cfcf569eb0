// Whatever breaks while an error is being reported, the original message must still come out.

#include "tests/diag/injection.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <optional>
#include <thread>

#include "tensan/base/system/clock.h"
#include "tensan/diag/crash/thread_stacks.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/report.h"
#include "tensan/diag/unwind/unwinder.h"
#include "tests/diag/harness.h"
#include "tests/support/alone.h"
#include "tests/support/errors.h"
#include "tests/support/faults.h"

namespace tensan::test {
namespace {

// Long enough for every step that is not made to hang, on a busy machine too.
constexpr const char* kImpatient = "report_timeout_ms=1500";

bool hang() {
  while (opaque(true)) syscall(SYS_sched_yield);
  return true;
}

bool fault() {
  write_near_null();
  return true;
}

// If the unwinder raises an error, that error's constructor must not unwind again without end.
void expect_error_without_trace(bool (*failure)()) {
  static int calls;
  static bool (*behaviour)();
  calls = 0;
  behaviour = failure;
  before_unwinding = [] {
    ++calls;
    before_unwinding = [] { return ++calls > 0; };
    return behaviour();
  };
  const Error error("the original message");
  before_unwinding = nullptr;
  EXPECT_EQ(error.to_string(), "the original message\n");
  EXPECT_EQ(calls, 1);
  EXPECT_FALSE(StackTrace::capture().empty()) << "capture must work again afterwards";
}

TEST(FailingUnwinder, RaisesAnErrorOfItsOwn) {
  expect_error_without_trace([]() -> bool { throw Error("the unwinder failed"); });
}

TEST(FailingUnwinder, RunsOutOfMemory) {
  expect_error_without_trace([]() -> bool { throw std::bad_alloc(); });
}

TEST(FailingUnwinder, AsksForATraceItself) {
  expect_error_without_trace([] { return !StackTrace::capture().empty(); });
}

TEST(FailingUnwinder, ReturnsAnErrorCode) {
  expect_error_without_trace([] { return false; });
}

TEST(FailingUnwinder, CrashesUnderAnError) {
  const Outcome outcome = run_alone("", [] {
    install_crash_handler();
    before_unwinding = fault;
    std::thread([] { const Error error("the original message"); }).join();
  });
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
  EXPECT_TRUE(outcome.says("for this error: the original message\n.*SUMMARY: tensan: crash"));
}

TEST(SlowUnwinder, HoldsUpAFork) {
  static std::atomic<double> seconds_waited = 0;
  before_unwinding = [] {
    std::thread([] {
      const internal::Stopwatch watch;
      internal::unwinder_gate().close(/*patience_seconds=*/0.05);
      seconds_waited = watch.seconds();
      internal::unwinder_gate().open();
    }).join();
    return true;
  };
  EXPECT_FALSE(StackTrace::capture().empty());
  EXPECT_GE(seconds_waited.load(), 0.05);
}

TEST(FailingUnwinder, IsTriedAgainForAnotherThreadsStack) {
  check_alone("symbolizer=/nonexistent:report_timeout_ms=20000", [] {
    const Bystander other("bystander");
    Capture errors;
    before_unwinding = [] { return false; };
    internal::list_threads(nullptr);
    EXPECT_TRUE(errors.take().says("'bystander':\n    #0 ~injection_test~\n    #1 ~\n    #2 "));
  });
}

Outcome crash_with_unwinder(bool (*behaviour)()) {
  return run_alone(kImpatient, [=] {
    install_crash_handler();
    before_unwinding = behaviour;
    write_near_null();
  });
}

void expect_first_frame(const Outcome& outcome, const std::string& note) {
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
  EXPECT_TRUE(outcome.says("address 0x8 .*#0 ~inlined_write.*" + note + "SUMMARY: tensan: crash"));
}

TEST(CrashWithFailingUnwinder, ThatFindsNothing) {
  expect_first_frame(crash_with_unwinder([] { return false; }), "");
}

TEST(CrashWithFailingUnwinder, ThatAborts) {
  expect_first_frame(crash_with_unwinder([]() -> bool { std::abort(); }),
                     "note: unwinding the stack failed with SIGABRT\n");
}

TEST(CrashWithFailingUnwinder, ThatFaults) {
  expect_first_frame(crash_with_unwinder(fault), "unwinding the stack failed with SIGSEGV\n");
}

TEST(CrashWithFailingUnwinder, ThatThrows) {
  expect_first_frame(crash_with_unwinder([]() -> bool { std::terminate(); }),
                     "unwinding the stack failed with an exception\n");
}

TEST(CrashWithFailingUnwinder, ThatHangs) {
  expect_first_frame(crash_with_unwinder(hang), "stack took longer than report_timeout_ms\n");
}

TEST(CrashWithFailingUnwinder, ThatHangsWithSignalsBlocked) {
  const Outcome outcome = crash_with_unwinder([] {
    const uint64_t all = UINT64_MAX;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, nullptr, sizeof all);
    return hang();
  });
  EXPECT_TRUE(outcome.died_by(SIGKILL));
  EXPECT_TRUE(outcome.says("tensan: crash\nSIGSEGV ~address 0x8 "));
}

void report_here() {
  internal::report({internal::kWrongResult,
                    "the original message",
                    {internal::stack_at("", StackTrace::capture())}});
}

TEST(FailingSymbolizer, AHungLibdwIsGivenUpOn) {
  const Outcome outcome = run_alone("report_timeout_ms=50", [] {
    before_libdw = [] { hang(); };
    report_here();
  });
  EXPECT_TRUE(outcome.exited_with(66));
  EXPECT_TRUE(outcome.says("original message\n    #0 ~injection_test\\+0x.*note: ~took longer"));
}

TEST(FailingSymbolizer, OneThatCrashesComesAfterTheMessage) {
  const Outcome outcome = run_alone("", [] {
    before_libdw = std::abort;
    report_here();
  });
  EXPECT_TRUE(outcome.says("wrong-result\nthe original message\n"));
}

TEST(FailingAllocation, AnErrorKeepsItsMessage) {
  const std::string long_message(300, 'x');
  allow_allocations(0);
  const Error error = Error("more than a short string holds").in_context("svd");
  const Error cut(long_message);
  std::array<char, 64> formatted = {};
  try {
    internal::fail("expected {} elements, but got {}", 3, 4);
  } catch (const Error& thrown) {
    std::snprintf(formatted.data(), formatted.size(), "%s", thrown.what());
  }
  allow_allocations(-1);
  EXPECT_TRUE(an_allocation_failed());
  EXPECT_STREQ(error.what(), "svd: more than a short string holds");
  EXPECT_FALSE(error.trace().empty());
  EXPECT_EQ(cut.what(), long_message.substr(0, 255));
  EXPECT_EQ(cut.in_context("later").what(), "later: " + long_message.substr(0, 255));
  EXPECT_STREQ(formatted.data(), "expected 3 elements, but got 4");
}

TEST(FailingAllocation, AnErrorsTextIsGivenOrBadAllocIsThrown) {
  const Error error("more than a short string holds");
  const std::string whole = error.to_string();
  for (int allowed = 0; allowed == 0 || an_allocation_failed(); ++allowed) {
    std::optional<std::string> text;
    allow_allocations(allowed);
    try {
      text = error.to_string();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): checked below.
    }
    allow_allocations(-1);
    EXPECT_TRUE(an_allocation_failed() ? text.value_or(whole).starts_with(error.what())
                                       : text == whole);
  }
}

TEST(FailingAllocation, AFindingIsPrintedWhicheverAllocationFails) {
  const Outcome outcome = run_alone("stack_trace_depth=2", [] {
    const StackTrace here = StackTrace::capture();
    for (int allowed = 0; allowed == 0 || an_allocation_failed(); ++allowed) {
      // A new address each time gets past both the cache and the check for duplicates.
      const std::array<void*, 1> frame = {static_cast<char*>(here.frames()[0]) - allowed};
      const internal::Finding finding = {
          internal::kLostError, "intact", {internal::stack_at("", StackTrace(frame))}};
      std::fputs("attempt\n", stderr);
      allow_allocations(allowed);
      internal::report(finding);
      allow_allocations(-1);
    }
  });
  EXPECT_TRUE(outcome.exited_with(0));
  EXPECT_GT(outcome.count("note: there was no memory"), 5U);
  EXPECT_EQ(outcome.count("intact\n    #0 0x"), outcome.count("attempt\n"));
  EXPECT_EQ(outcome.count("SUMMARY"), outcome.count("attempt\n"));
}

TEST(FailingAllocation, AFindingThatWasSuppressedByNameStaysSo) {
  const Scratch scratch;
  check_alone("suppressions=" + scratch.write("rules", "hang:^main$"), [] {
    const internal::Finding finding = {
        internal::kHang, "known", {internal::stack_at("", StackTrace::capture())}};
    internal::report(finding);
    allow_allocations(0);
    const bool counts = internal::report_unless_suppressed(finding);
    allow_allocations(-1);
    EXPECT_FALSE(counts);
  });
}

TEST(FailingAllocation, ACrashReportNeedsNone) {
  const Outcome outcome = run_alone("all_threads=1", [] {
    install_crash_handler();
    allow_allocations(0);
    write_near_null();
  });
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
  EXPECT_TRUE(outcome.says("SUMMARY: tensan: crash ~faults.h.*every thread"));
  EXPECT_FALSE(outcome.says("note: [a-z]"));
}

}  // namespace
}  // namespace tensan::test
