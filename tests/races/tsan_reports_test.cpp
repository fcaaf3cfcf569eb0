#include "tensan/engine/tasks/tsan_reports.h"

#if TENSAN_TSAN

#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "tests/races/records.h"
#include "tests/support/alone.h"
#include "tests/support/in_turn.h"

namespace tensan::internal {
namespace {

test::Outcome run_without_symbols(const std::function<void()>& body) {
  setenv("TSAN_OPTIONS", "symbolize=0", 1);
  test::Outcome outcome = test::run_alone("", body);
  unsetenv("TSAN_OPTIONS");
  return outcome;
}

[[gnu::noinline]] void race_on(volatile int64_t* word, bool writes) {
  if (writes) *word = 1;
  [[maybe_unused]] const int64_t value = *word;
}

TEST(TsanReportsDeathTest, AStackHasItsTaskAndItsPushOnlyWhileTheTaskRuns) {
  Records records;
  Task& task = records.task("t");
  const std::array pushed_at = {pointer_to(0xaaa001), pointer_to(0xbbb001)};
  task.push_trace = std::make_unique<StackTrace>(pushed_at);
  int64_t word = 0;
  const auto in_the_task = [&] {
    const TsanTaskFrames frames(task);
    race_on(&word, true);
  };
  const auto after_the_task = [&] {
    {
      const TsanTaskFrames frames(task);
    }
    race_on(&word, true);
  };
  const test::Outcome outcome =
      run_without_symbols([&] { test::in_turn({in_the_task, after_the_task}); });
  EXPECT_TRUE(outcome.says("Previous write.* task 't', pushed at:~\n~aaa00~\n~bbb00"));
  for (const char* frame : {"task 't'", "0x000000aaa00", "0x000000bbb00"})
    EXPECT_EQ(outcome.count(frame), 1U) << outcome.output;
}

TEST(TsanReportsDeathTest, OnlyATasksAccessThatIsAboutToFaultIsLeftToTheGuard) {
  const auto is_reported = [](bool is_in_task, int protection, bool writes) {
    const test::Outcome outcome = run_without_symbols([&] {
      Records records;
      const Task& task = records.task("t");  // Like a deletion that was put off, it has no site.
      const TestPages memory(1);
      auto* word = reinterpret_cast<int64_t*>(memory.at(0).data());
      // TSan objects to _exit() on a thread that is hidden from it.
      install_fault_handler(
          [](const PageFault& /*fault*/) { return syscall(SYS_exit_group, 0) == 0; });
      const auto second = [&] {
        mprotect(word, 1, protection);
        {
          const TsanTaskFrames frames(task);
          if (is_in_task) race_on(word, writes);
        }
        race_on(word, writes);
      };
      test::in_turn({[&] { race_on(word, true); }, second});
    });
    const bool has_report = outcome.count("WARNING: ThreadSanitizer: data race") == 1;
    EXPECT_TRUE(outcome.exited_with(has_report ? 66 : 0));
    return has_report;
  };
  EXPECT_FALSE(is_reported(true, PROT_NONE, /*writes=*/false));
  EXPECT_FALSE(is_reported(true, PROT_READ, /*writes=*/true));
  EXPECT_TRUE(is_reported(true, PROT_READ, /*writes=*/false));
  EXPECT_TRUE(is_reported(true, PROT_READ | PROT_WRITE, /*writes=*/true));
  EXPECT_TRUE(is_reported(false, PROT_READ, /*writes=*/true));
}

}  // namespace
}  // namespace tensan::internal

#endif
