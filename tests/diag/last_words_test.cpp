#include "tensan/diag/crash/last_words.h"

#include <cstdlib>
#include <memory>

#include "tensan/base/build.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/report.h"
#include "tests/diag/harness.h"
#include "tests/support/child.h"
#include "tests/support/faults.h"
#include "tests/support/seeds.h"

namespace tensan::test {
namespace {

using internal::offer_replay;

std::string replay_line(const std::string& command) {
  return command.empty() ? "" : "tensan: to replay this run: " + command + "\n";
}

// LeakSanitizer checks at the end that no line was lost.
TEST(Replay, TheLatestOfferIsPrintedOnce) {
  check_alone("", [] {
    Capture errors;
    std::string offered;
    std::string set_aside;
    std::optional<internal::KeepReplay> keep;
    Random random(1);
    for (int step = 0; step < 500; ++step) {
      switch (random.below(4)) {
        case 0: offer_replay(offered = std::to_string(step)); break;
        case 1:
          internal::print_replay();
          ASSERT_EQ(errors.take().output, replay_line(std::exchange(offered, ""))) << step;
          break;
        case 2:
          internal::withdraw_replay();
          offered = "";
          break;
        default:
          offered = std::exchange(set_aside, keep ? "" : offered);
          keep ? keep.reset() : void(keep.emplace());
      }
    }
  });
}

TEST(Replay, IsPrintedOnlyIfTheRunFails) {
  const auto count_lines = [](void (*end)()) {
    return run_alone("",
                     [&] {
                       offer_replay("again");
                       end();
                     })
        .count(replay_line("again"));
  };
  EXPECT_EQ(count_lines([] {}), 0U);
  EXPECT_EQ(count_lines([] { internal::report({internal::kLostError, "a warning"}); }), 0U);
  EXPECT_EQ(count_lines([] { internal::report({internal::kHang, "an error"}); }), 1U);
  EXPECT_EQ(count_lines([] { std::exit(1); }), 1U);
  EXPECT_EQ(count_lines(std::abort), 1U);
}

TEST(DeathExplained, IsNotInheritedByAChild) {
  check_alone("", [] {
    EXPECT_FALSE(internal::is_death_explained());
    internal::note_death_explained();
    EXPECT_TRUE(internal::is_death_explained());
    EXPECT_TRUE(succeeds_in_child([] { return !internal::is_death_explained(); }));
  });
}

#if TENSAN_ASAN
TEST(SanitizerReport, IsFollowedByTheTaskAndTheReplayLineButNoCrashReport) {
  const char* const inherited = std::getenv("ASAN_OPTIONS");
  const std::string earlier = inherited != nullptr ? inherited : "";
  setenv("ASAN_OPTIONS", (earlier + ":abort_on_error=1:symbolize=0").c_str(), 1);
  const Outcome outcome = run_alone("", [] {
    install_crash_handler();
    offer_replay("again");
    work_for_task("scale");
    const auto block = std::make_unique<char>();
    opaque(block.get())[1] = 1;
  });
  setenv("ASAN_OPTIONS", earlier.c_str(), 1);
  EXPECT_TRUE(outcome.died_by(SIGABRT));
  EXPECT_TRUE(
      outcome.says("heap-buffer-overflow.*\n==[0-9]+==tensan: the report above comes from a "
                   "task\ntask 'scale' was pushed here:\n    #0 0x7a5c~\n" +
                   replay_line("again")));
  EXPECT_EQ(outcome.count("ERROR: tensan"), 0U);
}
#endif

}  // namespace
}  // namespace tensan::test
