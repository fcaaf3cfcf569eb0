#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <thread>

#include "tensan/base/build.h"
#include "tensan/base/system/thread.h"
#include "tensan/diag/crash_handler.h"
#include "tests/diag/harness.h"
#include "tests/support/alone.h"
#include "tests/support/eventually.h"
#include "tests/support/faults.h"

namespace tensan::test {
namespace {

std::atomic<int> started = 0;

[[gnu::noinline]] void sleep_for_good() {
  for (++started; opaque(true);) sleep(1000);
}

[[gnu::noinline]] void spin_for_good() {
  for (++started; started > 0;) {
  }
}

void block_signals_and_sleep() {
  block_all_signals();
  sleep_for_good();
}

void start(const char* name, void (*body)()) {
  const int before = started;
  std::thread thread(body);
  pthread_setname_np(thread.native_handle(), name);
  thread.detach();
  eventually([&] { return started > before; });
}

constexpr const char* kSleeper = "thread [0-9]+ 'sleeper':\n(    #~\n)*    #~sleep_for_good";

TEST(ThreadStacks, OnRequest) {
  const Outcome outcome = run_alone("", [] {
    start("sleeper", sleep_for_good);
    start("spinner", spin_for_good);
    start("deaf", block_signals_and_sleep);
    std::signal(SIGURG, [](int) { _exit(7); });
    print_thread_stacks();
    std::fputs("the program's own handler is back\n", stderr);
    raise(SIGURG);
  });
  EXPECT_TRUE(outcome.exited_with(7));
  EXPECT_TRUE(outcome.says("every thread\nthread ~\n    #0 ~thread_stacks_test.cpp.* in main "));
  EXPECT_TRUE(outcome.says(kSleeper));
  // TSan may deliver the signal late, and the stack then starts in the handler.
  EXPECT_TRUE(internal::kTsan || !outcome.says("handle_interrupt")) << outcome.output;
  EXPECT_TRUE(outcome.says("'spinner':\n(    #~\n)*    #~spin_for_good"));
  EXPECT_TRUE(outcome.says("note: [0-9] more could not be read\nthe program's own"));
}

#ifdef __x86_64__  // Under QEMU, /proc shows the host's system calls.
TEST(ThreadStacks, SendNothingToAThreadThatWaitsForSignals) {
  const Outcome outcome = run_alone("", [] {
    static std::atomic<pid_t> waiter;
    start("waiter", [] {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      waiter = gettid();
      ++started;
      while (sigwaitinfo(&all, nullptr) < 0) {  // LeakSanitizer interrupts it at exit.
      }
      _exit(1);
    });
    std::array<char, 8> call;
    eventually(
        [&] { return internal::read_thread_file(waiter, "syscall", call).starts_with("128 "); });
    print_thread_stacks();
  });
  EXPECT_TRUE(outcome.exited_with(0));
}
#endif

TEST(ThreadStacks, OnASignal) {
  const Outcome outcome = run_alone("stacks_signal=" + std::to_string(SIGQUIT), [] {
    install_crash_handler();
    start("sleeper", sleep_for_good);
    raise(SIGQUIT);
  });
  EXPECT_TRUE(outcome.exited_with(0));
  EXPECT_TRUE(outcome.says(kSleeper));
  EXPECT_TRUE(run_alone("stacks_signal=9", install_crash_handler).exited_with(2));
}

TEST(ThreadStacks, AfterACrash) {
  const Outcome outcome = run_alone("all_threads=1", [] {
    install_crash_handler();
    start("sleeper", sleep_for_good);
    write_near_null();
  });
  EXPECT_TRUE(outcome.died_by(SIGSEGV));
  EXPECT_TRUE(outcome.says(std::string("SUMMARY: tensan: crash.*") + kSleeper));
}

}  // namespace
}  // namespace tensan::test
