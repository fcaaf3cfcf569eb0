// What a crash report adds to the thread's own stack: the task, and what the checker knows.

#include <bit>
#include <cstdlib>
#include <memory>

#include "tensan/base/arch/context.h"
#include "tensan/base/system/thread.h"
#include "tensan/diag/crash/crash_report.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/fail.h"
#include "tests/diag/harness.h"
#include "tests/support/faults.h"

namespace tensan::test {
namespace {

using internal::embedding;

// Runs `body` on a thread with a 4 MiB stack. Every frame is named "the_function".
Outcome crash_on_thread(void (*body)(), const std::string& options = "") {
  const Scratch scratch;
  const std::string quick = "symbolizer=" + scratch.write_symbolizer();
  return run_alone("report_timeout_ms=20000:" + quick + options, [&] {
    std::signal(SIGSEGV, SIG_DFL);  // A sanitizer would add a slow report of its own.
    install_crash_handler();
    const auto main = [](void* function) -> void* {
      prepare_thread_for_crashes();
      (*static_cast<void (**)()>(function))();
      return nullptr;
    };
    pthread_t thread;
    if (internal::start_thread(thread, 4U << 20, main, static_cast<void*>(&body)) == 0)
      pthread_join(thread, nullptr);
  });
}

// The labels of the report's stacks, in order. The stack without a label is "(own)".
std::string outline_of(const Outcome& outcome) {
  const std::string& text = outcome.output;
  std::string outline;
  for (size_t at = 0; (at = text.find("\n    #0 ", at + 1)) < text.find("SUMMARY: tensan");) {
    const size_t start = text.rfind('\n', at - 1) + 1;
    outline += text[at - 1] == ':' ? text.substr(start, at - start) : "(own)";
  }
  return outline;
}

Error error_of_task(const char* name) {
  work_for_task(name);
  return Error("bad");
}

constexpr std::array<void*, 1> kNowhere = {};

TEST(CrashTask, OfASignalIsTheOneThatIsRunning) {
  const Scratch scratch;
  const Outcome outcome = crash_on_thread(
      [] {
        work_for_task("running");
        const internal::RethrownFromTask rethrown({"failed", kNowhere});
        std::abort();
      },
      ":json_path=" + scratch.path("json"));
  EXPECT_EQ(outline_of(outcome), "(own)task 'running' was pushed here:");
  EXPECT_TRUE(outcome.says("here:\n    #0 0x7a5c "));
  EXPECT_TRUE(Outcome{.output = scratch.read("json")}.says(R"("pid":[0-9]+,"task":"running")"));
}

TEST(CrashTask, OfAnUncaughtErrorIsTheOneThatMadeIt) {
  EXPECT_EQ(outline_of(crash_on_thread([] {
              const Error error = error_of_task("maker");
              work_for_task("running");
              throw Error(error);
            })),
            "(own)task 'maker' was pushed here:it was not caught here:");
  EXPECT_EQ(outline_of(crash_on_thread([] {
              const Error error = error_of_task(nullptr);
              work_for_task("running");
              throw Error(error);
            })),
            "(own)task 'running' was pushed here:it was not caught here:");
}

TEST(CrashTask, OfARethrownExceptionIsTheOneThatFailed) {
  EXPECT_EQ(outline_of(crash_on_thread([] {
              work_for_task("running");
              const internal::RethrownFromTask rethrown({"failed", kNowhere});
              throw 1;
            })),
            "task 'failed' was pushed here:it was not caught here:");
  EXPECT_EQ(outline_of(crash_on_thread([] {
              const internal::RethrownFromTask rethrown({"failed", kNowhere});
              throw error_of_task("maker");
            })),
            "(own)task 'failed' was pushed here:it was not caught here:");
}

TEST(CrashTask, AnUncaughtErrorsStackStartsInTheProgram) {
  const Outcome outcome = crash_on_thread([] { internal::fail("row {}", 9); }, ":symbolizer=");
  EXPECT_TRUE(outcome.says("\n(  raw: ~\n)+    #0 ~crash_context_test.cpp"));
}

void embed_python() {
  embedding.describe_activity = [](internal::Writer& out) { out.write("\n  in dgemm"); };
  embedding.read_script_stack = [](internal::ScriptStack& stack) { stack.add({"step", "a.py"}); };
  embedding.find_related_stack = [](internal::StackView& native, internal::ScriptStack& script) {
    native = {.label = "requested here", .addresses = kNowhere};
    script.add({"train", "b.py"});
  };
}

TEST(CrashInChecker, HasItsActivityAndPythonFrames) {
  const Outcome outcome = crash_on_thread([] {
    embed_python();
    embedding.may_crash_be_intended = [] { return false; };
    std::abort();
  });
  EXPECT_EQ(outline_of(outcome), "(own)  in Python:requested here:  in Python:");
  EXPECT_TRUE(
      outcome.says("^==[0-9]+==ERROR: tensan: crash\n~aborted\n  in dgemm\n"
                   ".*#0 in step a.py\nrequested.*#0 in train b.py\nSUMMARY"));
}

TEST(CrashInChecker, ThatMayBeIntendedIsAWarning) {
  const Outcome outcome = crash_on_thread([] {
    embedding.may_crash_be_intended = [] { return true; };
    std::abort();
  });
  EXPECT_TRUE(outcome.died_by(SIGABRT));
  EXPECT_TRUE(outcome.says("^==[0-9]+==WARNING: tensan: crash\n"));
}

TEST(CrashInChecker, IsWithTheLauncherBeforeTheEarlierHandlerRuns) {
  const Outcome outcome = run_alone("symbolizer=/nonexistent", [] {
    unsetenv("NO_COLOR");
    unsetenv("TERM");
    FakeLauncher::embed().interface.standard_error.is_terminal = true;
    std::signal(SIGABRT, [](int) {
      say(FakeLauncher::get().calls);
      say(FakeLauncher::get().text);
    });
    install_crash_handler();
    std::abort();
  });
  EXPECT_TRUE(outcome.says("^error text json crashed \x1b.1;31m==.*raw: .*\x1b.1mSUMMARY"));
}

// UBSan would read the bytes before the target.
__attribute__((noinline, no_sanitize("undefined"))) void jump_to(uintptr_t address) {
  reinterpret_cast<void (*)()>(address)();  // NOLINT(performance-no-int-to-ptr)
  keep_frame();
}

TEST(CrashAfterWildJump, ShowsTheTargetAndLeavesTheContextAsItWas) {
  const Outcome outcome = run_alone("symbolizer=/nonexistent", [] {
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int, siginfo_t*, void* context) {
      _exit(internal::instruction_pointer(*static_cast<ucontext_t*>(context)) == 0x1000 ? 7 : 1);
    };
    sigaction(SIGSEGV, &action, nullptr);
    install_crash_handler();
    jump_to(opaque<uintptr_t>(0x1000));
  });
  EXPECT_TRUE(outcome.exited_with(7));
  EXPECT_TRUE(outcome.says("\n    #0 0x1000 ~\n    #1 ~diag_test"));
}

// Calls follow the Thue-Morse sequence, in which nothing occurs three times in a row to be folded.
template <bool kTurn>
[[gnu::noinline]] void descend(unsigned depth) {
  if (depth == 0) return ping();
  std::popcount(depth) % 2 == 0 ? descend<false>(depth - 1) : descend<true>(depth - 1);
  opaque(kTurn);
}

[[gnu::noinline]] void descend_from_large_frame() {
  std::array<char, 3000 << 10> bytes;
  opaque(bytes.data());
  descend<false>(200);
  opaque(bytes.data());
}

TEST(OverflowHint, NamesAFrameThatIsTooDeepToBeShown) {
  EXPECT_TRUE(crash_on_thread(descend_from_large_frame)
                  .says("\n    ... and [0-9]+ more\nhint: the most was taken by file.c:1 in "
                        "the_function: 300[0-9] KiB in 1 frame\n"));
}

TEST(OverflowHint, IsGeneralIfNothingIsKnownOfTheStack) {
  check_alone("", [] {
    Capture errors;
    FakeSignal fault(SIGSEGV, SEGV_MAPERR, 0x2000, 0x1000, 0x2000);
    const auto report = std::make_unique<internal::CrashReport>(fault.event());
    report->read_cause();
    report->print_stacks();
    EXPECT_EQ(errors.take().output,
              "hint: use less stack, or raise the stack's size\nSUMMARY: tensan: stack-overflow\n");
  });
}

}  // namespace
}  // namespace tensan::test
