#include "tensan/diag/crash/step_timer.h"

#include <sys/time.h>

#include <cerrno>

#include "tensan/base/build.h"
#include "tensan/base/system/clock.h"
#include "tests/diag/harness.h"
#include "tests/diag/timers.h"
#include "tests/support/child.h"
#include "tests/support/failing_calls.h"

namespace tensan::test {
namespace {

using internal::StepTimer;

TENSAN_UNINSTRUMENTED void exit_unless_on_main_thread(int /*signal*/, siginfo_t* /*info*/,
                                                      void* /*context*/) {
  if (syscall(SYS_gettid) != syscall(SYS_getpid)) syscall(SYS_exit_group, 7);
}

double seconds_until_alarm() {
  itimerval left = {};
  getitimer(ITIMER_REAL, &left);
  return static_cast<double>(left.it_value.tv_sec) +
         (static_cast<double>(left.it_value.tv_usec) / 1e6);
}

TEST(StepTimer, InterruptsTheThreadThatMadeIt) {
  const Outcome outcome = run_in_child([] {
    std::thread([] {
      StepTimer(exit_unless_on_main_thread).interrupt_after(0.001);
      sleep(20);
    }).join();
  });
  EXPECT_TRUE(outcome.exited_with(7));
}

TEST(StepTimer, EachCallReplacesItsOwnTimer) {
  check_alone("", [] {
    const StepTimer timer(exit_unless_on_main_thread);
    const internal::Stopwatch watch;
    timer.interrupt_after(5000);
    timer.kill_after(2000.75);
    timer.interrupt_after(1000.25);
    const std::vector<ArmedTimer> timers = armed_timers();
    ASSERT_EQ(timers.size(), 2U);
    EXPECT_NEAR(timers[0].seconds_left, 1000.25, watch.seconds() + 0.01);
    EXPECT_NEAR(timers[1].seconds_left, 2000.75, watch.seconds() + 0.01);
    EXPECT_EQ(seconds_until_alarm(), 0);

    timer.interrupt_after(0);
    timer.kill_after(0);
    EXPECT_TRUE(armed_timers().empty());
  });
}

TEST(StepTimer, FallsBackOnAnAlarmThatIsNeverEarly) {
  for (const char* call : {"timer_create", "timer_settime"}) {
    check_alone("", [&] {
      std::signal(SIGALRM, SIG_IGN);
      const FailingCalls failing(call, {.error = EAGAIN});
      const StepTimer timer(exit_unless_on_main_thread);
      const internal::Stopwatch watch;
      timer.kill_after(1000.5);
      const double left = seconds_until_alarm();
      EXPECT_NEAR(left, 1001, watch.seconds() + 0.01);
      struct sigaction action = {};
      __sigaction(SIGALRM, nullptr, &action);
      EXPECT_EQ(action.sa_handler, SIG_DFL);

      timer.kill_after(0);
      EXPECT_EQ(seconds_until_alarm(), 0);
    });
  }
}

}  // namespace
}  // namespace tensan::test
