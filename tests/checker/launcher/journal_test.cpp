#include "tensan/checker/launcher/journal.h"

#include <gtest/gtest.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <memory>

#include "tests/support/failing_calls.h"

namespace tensan::checker {
namespace {

using internal::Channel;

class JournalTest : public testing::Test {
 protected:
  // As a process does it.
  void report(pid_t process, const std::string& kind) {
    ++board->errors;
    journal.add({process, 1}, Channel::kText, "==1==ERROR: tensan: " + kind + "\n", false);
    journal.add({process, 1}, Channel::kJson,
                R"({"severity":"error"})"
                "\n",
                false);
  }

  void notify(Notice notice, const std::string& subject) {
    journal.add({1, 1}, Channel::kObserver, static_cast<char>(notice) + subject, false);
  }

  const std::unique_ptr<Board> board = std::make_unique<Board>();
  std::string text;
  std::string json;
  Journal journal{*board, [this](Channel channel, std::string_view message, bool /*is_held*/) {
                    (channel == Channel::kText ? text : json) += message;
                  }};
};

TEST_F(JournalTest, AFindingWaitsForItsObserver) {
  notify(Notice::kStep, "a \"test\"");
  report(5, "crash");
  EXPECT_EQ(text + json, "");
  std::string line;
  std::getline(std::ifstream(board->observers.journal_path.data()), line);
  EXPECT_TRUE(line.starts_with(R"({"observer":1,"number":1,"held":false,"text":"==1==ERROR)"));
  EXPECT_EQ(board->observers.journal_end, line.size() + 1);

  journal.release();
  EXPECT_EQ(text, "==1==ERROR: tensan: crash\ntensan: that happened during a \"test\"\n");
  EXPECT_EQ(json, R"({"severity":"error","during":"a \"test\""})"
                  "\n");
}

TEST_F(JournalTest, OnlyAnExcusedFindingStopsCounting) {
  report(5, "crash");
  report(6, "crash");
  notify(Notice::kShown, "1");
  EXPECT_EQ(board->observers.journal_start, 0);
  for (int twice = 0; twice < 2; ++twice) notify(Notice::kExcused, "2");
  journal.release();
  EXPECT_EQ(board->errors, 1);
  EXPECT_EQ(text + json, R"({"severity":"error"})"
                         "\n");
  EXPECT_EQ(board->observers.excused, 1);
  EXPECT_EQ(board->observers.journal_start, board->observers.journal_end.load());
  EXPECT_EQ(std::filesystem::file_size(board->observers.journal_path.data()), 0);
}

TEST_F(JournalTest, AFindingIsTakenOffTheCountThatItWasAddedTo) {
  const std::array counts = {&board->errors, &board->held_errors, &board->warnings,
                             &board->held_warnings};
  for (size_t i = 0; i < counts.size(); ++i) {
    ++*counts[i];
    journal.add({5, 1}, Channel::kJson, i < 2 ? R"({"severity":"error"})" : "{}", i % 2 == 1);
    notify(Notice::kExcused, std::to_string(i + 1));
    for (const auto* count : counts) EXPECT_EQ(*count, 0) << i;
  }
}

TEST_F(JournalTest, ANoticeThatMakesNoSenseSettlesNothing) {
  report(5, "crash");
  journal.add({1, 1}, Channel::kObserver, "", false);
  for (const char* number : {"", "first", "0", "2"}) notify(Notice::kExcused, number);
  EXPECT_EQ(board->errors, 1);
}

TEST_F(JournalTest, AFindingThatCannotBeWrittenDownIsPrintedAtTheEnd) {
  const test::FailingCalls failing("pwrite", {.error = ENOSPC});
  report(5, "crash");
  EXPECT_EQ(board->observers.journal_end, 0);
  journal.release();
  EXPECT_EQ(text, "==1==ERROR: tensan: crash\n");
}

TEST_F(JournalTest, OtherTextPassesAtOnceAndOtherJsonStaysAsItIs) {
  notify(Notice::kStep, "a test");
  journal.add({5, 1}, Channel::kText, "threads\n==1==ERROR: tensan: crash\n", false);
  EXPECT_EQ(text, "threads\n==1==ERROR: tensan: crash\n");
  journal.add({5, 1}, Channel::kJson, "{\"cut\n{\"a\":1}\n", false);
  journal.release();
  EXPECT_EQ(json, "{\"cut\n{\"a\":1,\"during\":\"a test\"}\n");
}

TEST_F(JournalTest, NamesTheStepsThatAreUnderWay) {
  notify(Notice::kStep, "a\ntest");
  EXPECT_EQ(journal.describe_unfinished_steps(), "\n  during a\\x0atest");
  notify(Notice::kStep, "");
  EXPECT_EQ(journal.describe_unfinished_steps(), "");
}

TEST_F(JournalTest, AHangIsPrintedAtOnceAndOnlyOnce) {
  report(5, "deadlock");
  EXPECT_EQ(text, "==1==ERROR: tensan: deadlock\n");
  journal.release();
  EXPECT_EQ(text, "==1==ERROR: tensan: deadlock\n");
}

TEST_F(JournalTest, AReportThatLacksItsJsonIsNotLost) {
  journal.add({5, 1}, Channel::kText, "==5==ERROR: tensan: crash\n", false);
  journal.add({5, 1}, Channel::kText, "==5==WARNING: tensan: crash\n", false);
  EXPECT_EQ(text, "==5==ERROR: tensan: crash\n");
  journal.release();
  EXPECT_EQ(text, "==5==ERROR: tensan: crash\n==5==WARNING: tensan: crash\n");
}

}  // namespace
}  // namespace tensan::checker
