// Tests tsan_entry.cpp against a stand-in for TSan's runtime, which can be stuck on request.
// CMakeLists.txt compiles a copy of that file under the names that are declared here.

#include "tests/diag/harness.h"
#include "tests/diag/timers.h"
#include "tests/support/child.h"

namespace tensan::internal {
namespace {

constexpr uintptr_t kInsideTsan = 0x75a0;
std::string tsan_calls;
void (*at_tsan_lock)() = [] {};

}  // namespace

void make_fake_tsan_usable(const SignalEvent& event, const struct sigaction& earlier);
bool is_fake_tsan_out_of_frames(uintptr_t instruction) { return instruction == kInsideTsan; }
void free_fake_tsan_frames() { tsan_calls += "free "; }
extern "C" void fake_tsan_func_entry(void* /*caller*/) { tsan_calls += "enter "; }
extern "C" void fake_tsan_func_exit() { tsan_calls += "exit "; }
extern "C" void fake_tsan_release(void* /*token*/) {
  tsan_calls += "lock";
  at_tsan_lock();
}

namespace {

using test::FakeSignal;
using test::Outcome;
using test::say;

constexpr uintptr_t kStack = 0x100000;
constexpr const char* kStuckNote = "tensan: a fatal signal arrived while TSan held its own lock\n";

std::string tsan_calls_for(int signal, int code, uintptr_t address, uintptr_t pc = 0x1000) {
  tsan_calls = "";
  make_fake_tsan_usable(FakeSignal(signal, code, address, pc, kStack).event(), {});
  return tsan_calls;
}

TEST(TsanEntry, TriesTheLockExceptForAnAuditsPageFault) {
  test::check_alone("", [] {
    constexpr uintptr_t kFar = 1 << 16;
    EXPECT_EQ(tsan_calls_for(SIGSEGV, SEGV_ACCERR, kStack + kFar), "");
    EXPECT_EQ(tsan_calls_for(SIGSEGV, SEGV_ACCERR, kStack - kFar), "");
    EXPECT_EQ(tsan_calls_for(SIGSEGV, SEGV_ACCERR, kStack + kFar - 1), "enter exit lock");
    EXPECT_EQ(tsan_calls_for(SIGSEGV, SEGV_ACCERR, kStack - kFar + 1), "enter exit lock");
    EXPECT_EQ(tsan_calls_for(SIGSEGV, SEGV_MAPERR, 0), "enter exit lock");
    EXPECT_EQ(tsan_calls_for(SIGBUS, BUS_ADRERR, 0), "enter exit lock");
    EXPECT_EQ(tsan_calls_for(SIGSEGV, SEGV_MAPERR, 0, kInsideTsan), "free enter exit lock");
  });
}

TEST(TsanEntry, LeavesNothingBehindIfTheLockIsFree) {
  test::check_alone("", [] {
    static std::vector<test::ArmedTimer> timers;
    at_tsan_lock = [] { timers = test::armed_timers(); };
    tsan_calls_for(SIGSEGV, SEGV_MAPERR, 0);
    ASSERT_EQ(timers.size(), 1U);
    EXPECT_LE(timers[0].seconds_left, 2);
    EXPECT_EQ(timers[0].interval.tv_sec, 8) << "docs/diagnostics.md gives TSan this long";
    EXPECT_TRUE(test::armed_timers().empty());
    EXPECT_EQ(raise(SIGRTMAX - 5), 0) << "a timeout that comes too late must do nothing";
  });
}

// The signal arrives on a second thread, which blocks all others.
Outcome be_stuck(const struct sigaction& earlier) {
  return test::run_in_child([&] {
    std::thread([&] {
      test::block_all_signals();
      at_tsan_lock = test::hang_until_timeout;
      make_fake_tsan_usable(FakeSignal(SIGBUS, BUS_ADRERR, 0, 0, kStack).event(), earlier);
    }).join();
  });
}

TEST(TsanEntry, IfStuckCallsOnlyAHandlerThatCanBeTsans) {
  struct sigaction earlier = {};
  for (const int flags : {0, SA_SIGINFO}) {
    for (const bool has_handler : {false, true}) {
      earlier.sa_flags = flags;
      earlier.sa_sigaction = !has_handler ? nullptr : +[](int, siginfo_t* info, void*) {
        say(info->si_code == BUS_ADRERR ? "TSan's report\n" : "");
      };
      const Outcome outcome = be_stuck(earlier);
      EXPECT_TRUE(outcome.died_by(SIGBUS));
      EXPECT_EQ(outcome.output.substr(0, outcome.output.find("qemu: ")),
                std::string(kStuckNote) + (has_handler && flags != 0 ? "TSan's report\n" : ""));
    }
  }
}

TEST(TsanEntry, EndsTheProcessIfTsansHandlerIsStuckToo) {
  struct sigaction earlier = {};
  earlier.sa_flags = SA_SIGINFO;
  earlier.sa_sigaction = [](int, siginfo_t*, void*) { test::hang_until_timeout(); };
  const Outcome outcome = be_stuck(earlier);
  EXPECT_TRUE(outcome.died_by(SIGBUS));
  EXPECT_EQ(outcome.count(kStuckNote), 1U);
}

}  // namespace
}  // namespace tensan::internal
