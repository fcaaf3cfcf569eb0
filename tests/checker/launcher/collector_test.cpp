#include "tensan/checker/launcher/collector.h"

#include <gtest/gtest.h>

#include <cerrno>
#include <cstdio>

#include "tests/checker/launcher/boards.h"
#include "tests/checker/watched_calls.h"
#include "tests/support/child.h"
#include "tests/support/errors.h"
#include "tests/support/eventually.h"
#include "tests/support/failing_calls.h"

namespace tensan::checker {
namespace {

using internal::Channel;

enum Piece : bool { kPart, kLast };
enum Message : uint8_t { kOne = 2, kOther = 4, kHeld = 7 };

void post(Collector& collector, Message message, std::string_view text, Piece piece,
          Channel channel = Channel::kText) {
  collector.board().mailbox.post(message, channel, text, piece == kLast);
}

// Shows how far the test had come when the collector printed something.
void mark() { std::fputs("|", stderr); }

// What `body` prints, which includes any expectation that fails in it.
std::string output_of(const std::function<void(Collector&)>& body,
                      const std::optional<std::string>& json_path = std::nullopt) {
  const test::Outcome outcome = test::run_in_child([&] {
    Collector collector(json_path, "", 0);
    body(collector);
  });
  EXPECT_TRUE(outcome.exited_with(0));
  return outcome.output;
}

TEST(Collector, PrintsEachMessageWholeAndOnce) {
  const auto body = [](Collector& collector) {
    post(collector, kOne, "one ", kPart);
    post(collector, kOther, "other ", kPart);
    collector.relay(0);
    mark();
    post(collector, kOther, "ends\n", kLast);
    post(collector, kOne, "too\n", kLast);
    EXPECT_FALSE(collector.finish({}));
    EXPECT_FALSE(collector.board().is_launcher_listening());
  };
  EXPECT_EQ(output_of(body),
            "|other ends\none too\ntensan: 0 errors, 0 warnings; nothing was intercepted\n");
}

TEST(Collector, AtTheEndPrintsIncompleteTextButNotIncompleteJson) {
  const test::Scratch scratch;
  const auto body = [](Collector& collector) {
    post(collector, kOne, "cut", kPart);
    post(collector, kOther, "line\n", kPart);
    post(collector, Message{6}, "{", kPart, Channel::kJson);
    collector.board().errors = 1;
    EXPECT_TRUE(collector.finish({}));
  };
  EXPECT_EQ(output_of(body, scratch.path("json")),
            "cut\nline\ntensan: 1 error, 0 warnings; nothing was intercepted\n");
  EXPECT_EQ(scratch.read("json"), "");
}

TEST(Collector, PrintsAMessageOnceItsLatestPieceIsOverdue) {
  const test::Outcome outcome = test::run_alone("report_timeout_ms=20", [] {
    Collector collector(std::nullopt, "", 0);
    post(collector, kOne, "slow\n", kPart);
    collector.relay(0);
    const internal::Deadline first_piece_is_overdue(0.03);
    test::eventually([&] { return first_piece_is_overdue.passed(); });

    const internal::Deadline second_piece_is_overdue(0.03);
    post(collector, kOne, "sender\n", kPart);
    test::WatchedCalls calls;
    while (calls.count("write") == 0) collector.relay(1);
    if (second_piece_is_overdue.passed()) mark();
    collector.relay(0);
  });
  EXPECT_EQ(outcome.output, "slow\nsender\n|");
}

TEST(Collector, ShowsAndCountsHeldReportsOnlyWhenTheyAreReleased) {
  const auto body = [](Collector& collector) {
    Board& board = collector.board();
    board.errors = board.warnings = 10;
    board.held_errors = 1;
    board.held_warnings = 2;
    post(collector, kHeld, "early\n", kLast);
    collector.relay(0);
    mark();
    post(collector, Message{kHeld + 2}, "late\n", kLast);
    collector.release_held_reports();
    collector.finish({});
  };
  EXPECT_EQ(output_of(body),
            "|early\nlate\ntensan: 11 errors, 12 warnings; nothing was intercepted\n");
}

TEST(Collector, ItsOwnFindingComesAfterThoseThatHaveArrived) {
  const test::Scratch scratch;
  const auto body = [](Collector& collector) {
    post(collector, kOne, "earlier\n", kLast);
    collector.report(internal::kHang, "the message", "the hint");
    mark();
    EXPECT_EQ(collector.board().errors, 1);
  };
  const test::Outcome text = {.output = output_of(body, scratch.path("json"))};
  EXPECT_TRUE(
      text.says("^earlier\n~ERROR: tensan: hang\nthe message\nhint: the hint\nSUMMARY~\n[|]$"));
  const test::Outcome json = {.output = scratch.read("json")};
  EXPECT_TRUE(json.says("^[{]~\"kind\":\"hang\"~the message~[}]\n$"));
}

TEST(Collector, EmptiesAJsonFileButNotAStream) {
  const test::Scratch scratch;
  const Descriptor stream(open(scratch.write("stream", "old\n").c_str(), O_WRONLY));
  const auto body = [](Collector& collector) {
    collector.begin();
    post(collector, kOne, "new\n", kLast, Channel::kJson);
    collector.relay(0);
  };
  EXPECT_EQ(output_of(body, scratch.write("file", "old\n")), "");
  EXPECT_EQ(scratch.read("file"), "new\n");
  EXPECT_EQ(output_of(body, "/dev/fd/" + std::to_string(stream.get())), "");
  EXPECT_EQ(scratch.read("stream"), "old\nnew\n");
  const auto after_a_mark = [&](Collector& collector) { mark(), body(collector); };
  EXPECT_EQ(output_of(after_a_mark, "/dev/stderr"), "|new\n");
}

TEST(Collector, CreatesAJsonFileAsTheUmaskAllows) {
  const test::Scratch scratch;
  const mode_t earlier = umask(0);
  const Collector collector(scratch.path("json"), "", 0);
  umask(earlier);
  EXPECT_EQ(std::filesystem::status(scratch.path("json")).permissions(),
            std::filesystem::perms{0666});
}

TEST(Collector, FailsAtTheEndIfAnyJsonWasLost) {
  const test::Scratch scratch;
  const auto body = [](Collector& collector) {
    const test::FailingCalls failing("write", {.error = EPERM}, /*spared=*/0, /*times=*/1);
    post(collector, kOne, "lost\n", kLast, Channel::kJson);
    post(collector, kOther, "later\n", kLast, Channel::kJson);
    EXPECT_ERROR(collector.finish({}), "json': Operation not permitted");
  };
  EXPECT_EQ(output_of(body, scratch.path("json")),
            "tensan: 0 errors, 0 warnings; nothing was intercepted\n");
}

TEST(Collector, SleepsOnlyWhileThereIsNothingToDo) {
  Collector collector(std::nullopt, "", 0);
  const internal::Pipe news;
  for (const int wait_ms : {-1, 3, INT32_MAX}) {
    const internal::Stopwatch stopwatch;
    collector.relay(wait_ms, news.reader.get());
    EXPECT_GE(stopwatch.seconds(), 0.003) << wait_ms;
  }
  ASSERT_EQ(write(news.writer.get(), "", 1), 1);
  test::WatchedCalls calls;
  collector.relay(-1, news.reader.get());
  EXPECT_EQ(calls.count("futex"), 0);
}

TEST(Collector, KeepsTheBoardUpToDate) {
  Collector collector(std::nullopt, "", 2.5);
  Board& board = collector.board();
  EXPECT_EQ(board.timeout_s, 2.5);
  EXPECT_EQ(board.launcher_id, getpid());
  EXPECT_EQ(board.launchers_parent.exchange(0), getppid());
  collector.relay(0);
  EXPECT_EQ(board.launchers_parent, getppid());
}

TEST(Collector, DoesNotWaitIfNoProcessIsLeft) {
  Collector collector(std::nullopt, "", 0);
  test::WatchedCalls calls;
  collector.await_descendants();
  EXPECT_EQ(calls.count("poll"), 0);
}

TEST(Collector, LooksAgainIfAProgramJoinsWhileItIsLooking) {
  Collector collector(std::nullopt, "", 0);
  test::WatchedCalls calls([&](std::string_view) { collector.board().programs = 1; });
  collector.await_descendants();
  EXPECT_EQ(calls.count("poll"), 1);
}

// The wait is in rounds of at least 2 ms, so counting them bounds it whatever the machine's load.
TEST(Collector, WaitsAQuarterOfASecondForAnExecAfterTheLastProcessLetsGo) {
  constexpr int kRoundsInUse = 20;
  Collector collector(std::nullopt, "", 0);
  collector.board().launches.add("next", "next");
  Descriptor process = test::locked(test::BoardAddress(collector.address()).open());
  const internal::Stopwatch stopwatch;
  double last_in_use_s = 0;
  int rounds = 0;
  const test::WatchedCalls calls([&](std::string_view call) {
    if (call == "fcntl" && process) last_in_use_s = stopwatch.seconds();
    if (call == "poll" && ++rounds == kRoundsInUse) process = Descriptor();
  });
  collector.await_descendants();
  EXPECT_GE(stopwatch.seconds(), std::min(last_in_use_s + 0.25, 2.0));
  EXPECT_LE(rounds, kRoundsInUse + (250 / 2) + 1);
}

}  // namespace
}  // namespace tensan::checker
