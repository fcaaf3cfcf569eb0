// What a crash report says, and how the process ends.

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "tensan/base/build.h"
#include "tensan/base/memory.h"
#include "tensan/base/system/thread.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/error.h"
#include "tensan/diag/report.h"
#include "tests/support/alone.h"
#include "tests/support/faults.h"

namespace tensan::test {
namespace {

Outcome crash(const std::function<void()>& body, const std::string& options = "") {
  return run_alone(options, [&] {
    install_crash_handler();
    install_crash_handler();
    body();
  });
}

// GoogleTest would catch an exception on the test's own thread.
void on_thread(void (*body)(), size_t stack_kibibytes = 1024) {
  const auto main = [](void* function) -> void* {
    prepare_thread_for_crashes();
    (*static_cast<void (**)()>(function))();
    return nullptr;
  };
  pthread_t thread;
  if (internal::start_thread(thread, stack_kibibytes * 1024, main, static_cast<void*>(&body)) ==
      0) {
    pthread_join(thread, nullptr);
  }
}

TEST(Crash, HasRawFramesAndThenNamedOnes) {
  const Outcome outcome = crash(write_near_null);
  const std::string place = "faults.h:" + std::to_string(kWriteLine);
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
  EXPECT_TRUE(
      outcome.says("^==[0-9]+==ERROR: tensan: crash\n"
                   "SIGSEGV in thread [0-9]+ '~': (write|access) to address 0x8 .a null~\n"
                   "(  raw: ~\n)+"
                   "    #0 0x~inlined_write~" +
                   place +
                   "\n"
                   "    #1 0x~ in tensan::test::write_near_null.. ~faults.h~\n"
                   ".* in main .*\nSUMMARY: tensan: crash ~" +
                   place + " in ~inlined_write"));
  EXPECT_TRUE(outcome.says("raw: diag_test\\+0x"));
  EXPECT_EQ(outcome.count("ERROR: tensan"), 1U);
  EXPECT_EQ(outcome.count("\x1b"), 0U);
}

TEST(Crash, GnuAddr2lineWorksToo) {
#ifdef __aarch64__
  const char* options = "symbolizer=aarch64-linux-gnu-addr2line";
#else
  const char* options = "symbolizer=addr2line";
#endif
  EXPECT_TRUE(crash(write_near_null, options).says("SUMMARY: tensan: crash ~faults.h:[0-9]+ in "));
}

TEST(Crash, BusError) {
  const Outcome outcome = crash([] {
    const int empty_file = memfd_create("empty", 0);
    opaque(*static_cast<volatile char*>(mmap(nullptr, 4096, PROT_READ, MAP_SHARED, empty_file, 0)));
  });
  EXPECT_TRUE(outcome.died_by(SIGBUS));
  EXPECT_TRUE(outcome.says("SIGBUS ~mapped file is too short.*SUMMARY: ~crash_test.cpp"));
}

TEST(Crash, IllegalInstruction) {
#ifdef __aarch64__
  const Outcome outcome = crash([] { asm volatile("udf 0"); });
#else
  const Outcome outcome = crash([] { asm volatile("ud2"); });
#endif
  EXPECT_TRUE(outcome.died_by(SIGILL));
  EXPECT_TRUE(outcome.says("SIGILL ~illegal instruction.*SUMMARY: ~crash_test.cpp"));
}

#ifdef __x86_64__  // On ARM the quotient is 0.
TEST(Crash, DivisionByZero) {
  const Outcome outcome = crash([] { asm volatile("divl %0" : : "c"(0) : "eax", "edx"); });
  EXPECT_TRUE(outcome.died_by(SIGFPE));
  EXPECT_TRUE(outcome.says("SIGFPE ~division by zero.*SUMMARY: ~crash_test.cpp"));
}
#endif

TEST(Crash, ASignalThatIsRaisedIsBlamedOnItsCaller) {
  for (const int signal : {SIGABRT, SIGFPE, SIGSEGV}) {
    const Outcome outcome = crash([&] {
      signal == SIGABRT ? std::abort() : void(raise(signal));
      keep_frame();
    });
    EXPECT_TRUE(outcome.died_by(signal));
    EXPECT_TRUE(outcome.says("the program.*SUMMARY: tensan: crash ~crash_test.cpp"));
  }
}

// UBSan would read the bytes before the target.
__attribute__((noinline, no_sanitize("undefined"))) void call_address(uintptr_t address) {
  reinterpret_cast<void (*)()>(address)();  // NOLINT(performance-no-int-to-ptr)
  keep_frame();
}

TEST(Crash, ACallThroughABadPointerShowsItsCaller) {
  void* not_code = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (const uintptr_t address :
       {uintptr_t{0}, uintptr_t{0x1000}, reinterpret_cast<uintptr_t>(not_code),
        uintptr_t{0xdeadbeefdeadbee0}}) {
    const Outcome outcome = crash([&] { call_address(opaque(address)); });
    EXPECT_TRUE(outcome.died_by(SIGSEGV));
    EXPECT_TRUE(
        outcome.says("#[01] ~call_address.* in main .*SUMMARY: tensan: crash ~call_address"));
  }
}

TEST(Crash, AnUncaughtErrorShowsWhereItWasMade) {
  const Outcome outcome = crash([] { on_thread([] { throw Error("bad\nSUMMARY: \x1b[0m"); }); });
  EXPECT_TRUE(outcome.died_by(SIGABRT));
  EXPECT_TRUE(
      outcome.says("std::terminate was called in thread ~: bad\n  SUMMARY: .x1b.0m\n"
                   "  the exception is a tensan::Error\n.*not caught here:\n"
                   ".*\nSUMMARY: tensan: crash ~crash_test.cpp"));
  EXPECT_EQ(outcome.count("ERROR: tensan"), 1U);
}

TEST(Crash, IsNotBlamedOnAnEarlierError) {
  const Outcome outcome = crash([] {
    const Error earlier("dealt with long ago");
    write_near_null();
  });
  EXPECT_TRUE(outcome.says("SUMMARY: tensan: crash"));
  EXPECT_FALSE(outcome.says("for this error|long ago"));
}

TEST(Crash, OtherWaysToTerminate) {
  const char* summary = ".*SUMMARY: tensan: crash ~crash_test.cpp";
  EXPECT_TRUE(crash([] {
                on_thread([] { throw std::out_of_range("row 9"); });
              }).says(std::string("row 9\n~std::out_of_range") + summary));
  EXPECT_TRUE(crash([] { on_thread([] { throw 1; }); }).says(std::string("is a int") + summary));
  EXPECT_TRUE(crash([] { std::terminate(); }).says(std::string("terminate was called") + summary));
}

TEST(Crash, EarlierHandlersFollowTheReport) {
  const Outcome outcome = run_alone("", [] {
    std::set_terminate([] {
      std::fputs("earlier terminate\n", stderr);
      std::abort();
    });
    std::signal(SIGABRT, [](int) { opaque(write(STDERR_FILENO, "earlier signal\n", 15)); });
    install_crash_handler();
    std::terminate();
  });
  EXPECT_TRUE(outcome.died_by(SIGABRT));
  EXPECT_TRUE(outcome.says("SUMMARY: ~\nearlier terminate\nearlier signal\n"));
}

TEST(Crash, AnEarlierHandlerIsGivenTheFault) {
  const Outcome outcome = run_alone("", [] {
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int, siginfo_t* info, void*) {
      _exit(static_cast<int>(reinterpret_cast<uintptr_t>(info->si_addr)));
    };
    sigaction(SIGSEGV, &action, nullptr);
    install_crash_handler();
    write_near_null();
  });
  EXPECT_TRUE(outcome.exited_with(8));
}

TEST(Crash, ALaterHandlerIsNotDisplacedByASecondCall) {
  const Outcome outcome = crash([] {
    std::signal(SIGSEGV, [](int) { _exit(0); });
    install_crash_handler();
    write_near_null();
  });
  EXPECT_TRUE(outcome.exited_with(0));
  EXPECT_EQ(outcome.output, "");
}

#if TENSAN_ASAN || TENSAN_TSAN
TEST(Crash, ASanitizersReportIsIntact) {
  const Outcome outcome = crash(write_near_null);
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
  EXPECT_TRUE(outcome.says("SUMMARY: tensan.*Sanitizer: SEGV on unknown.*SUMMARY: ~Sanitizer"));
}
#endif

TEST(Crash, TheAbortThatEndsAFindingIsNoSecondOne) {
  const Outcome outcome = crash([] {
    internal::call_before_halting(std::abort);
    internal::report({.kind = internal::kWrongResult, .message = "wrong"});
  });
  EXPECT_TRUE(outcome.died_by(SIGABRT));
  EXPECT_EQ(outcome.count("ERROR: tensan"), 1U);
}

TEST(StackOverflow, RecursionIsFolded) {
  const Outcome outcome = crash([] { on_thread([] { ping(); }, 2048); });
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
  EXPECT_TRUE(
      outcome.says("tensan: stack-overflow\nSIGSEGV in thread ~its stack of 2048 KiB\n"
                   ".*\n    ... #[0-9] to #[0-9] repeat [0-9]{4,} more times\n.*on_thread"
                   ".*hint: the most was taken by ~ in ~ping~KiB in [0-9]{4,} frames\n"
                   "~raise the size that the thread is created with\nSUMMARY"));
  EXPECT_LT(outcome.output.find("SUMMARY: tensan"), 8000U);
}

TEST(StackOverflow, OneFrameFarLargerThanTheStack) {
  const Outcome outcome = crash([] { on_thread(use_stack<12000>); });
  EXPECT_TRUE(outcome.says("stack-overflow.*taken by ~use_stack~: 1200. KiB in 1 frame\n"));
}

// The thread's own stack is likely to lie just above the signal stack, so a guard must part them.
TEST(StackOverflow, CannotLandInTheSignalStack) {
  on_thread([] {
    stack_t stack = {};
    ASSERT_EQ(sigaltstack(nullptr, &stack), 0);
    const uintptr_t top = reinterpret_cast<uintptr_t>(stack.ss_sp) + stack.ss_size;
    EXPECT_TRUE(internal::is_readable(top - 8));
    for (size_t offset = 0; offset < internal::kStackGuardBytes; offset += 4096) {
      ASSERT_FALSE(internal::is_readable(top + offset));
    }
  });
}

TEST(StackOverflow, OnTheMainThread) {
  const Outcome outcome = crash([] { ping(); });
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
  EXPECT_TRUE(
      outcome.says("tensan: stack-overflow.* in main .*raise the stack limit, with ulimit"));
}

#if TENSAN_TSAN
TEST(Crash, InsideTsansLockStillEnds) {
  const auto increment_near_null = [] {
    __atomic_fetch_add(reinterpret_cast<int*>(opaque(8L)), 1,
                       __ATOMIC_SEQ_CST);  // NOLINT(*-to-ptr)
  };
  const Outcome outcome = crash(increment_near_null);
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
  EXPECT_TRUE(outcome.says("TSan held its own lock.*ThreadSanitizer: SEGV"));
}

[[gnu::noinline]] void recurse_under_tsan() {
  if (opaque(true)) recurse_under_tsan();
  keep_frame();
}

// The stack runs out at various points, perhaps inside TSan, so either tensan or TSan may report
// it. Each stack is too small for 65,536 calls, past which TSan corrupts memory.
TEST(StackOverflow, EndsWithAReportWhereverItMeetsTsan) {
  for (const size_t kibibytes : {1024U, 1100U, 1200U, 1300U}) {
    const Outcome outcome = crash([&] { on_thread(recurse_under_tsan, kibibytes); });
    EXPECT_TRUE(outcome.died_by(SIGSEGV));
    EXPECT_TRUE(outcome.says("ERROR: (tensan|ThreadSanitizer): stack-overflow"));
  }
}
#endif

TEST(StackOverflow, IsNotAWildWriteIntoTheGuard) {
  const Outcome outcome = crash([] {
    on_thread(
        [] { inlined_write(reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - (4 << 20)); });
  });
  EXPECT_TRUE(outcome.says("ERROR: tensan: crash\n~not permitted"));
}

}  // namespace
}  // namespace tensan::test
