#include "tensan/checker/launcher/closing_line.h"

#include <gtest/gtest.h>

#include <memory>

#include "tests/support/errors.h"

namespace tensan::checker {
namespace {

class ClosingLine : public testing::Test {
 protected:
  std::string line() const { return closing_line(*board, chosen, false); }

  Options chosen;
  const std::unique_ptr<Board> board = std::make_unique<Board>();
};

TEST_F(ClosingLine, SaysWhyNoCallWasChecked) {
  EXPECT_EQ(line(), "0 errors, 0 warnings; nothing was intercepted");
  board->programs = 1;
  EXPECT_EQ(line(),
            "0 errors, 0 warnings; 0 BLAS or LAPACK calls checked, 0 calls unchecked, 0 arrays of "
            "unknown extent; no call was intercepted: the program made none, or has BLAS "
            "statically linked");
  chosen.check_blas = false;
  EXPECT_EQ(line(), "0 errors, 0 warnings; BLAS and LAPACK calls were not checked");
}

TEST_F(ClosingLine, SaysWhatPartOfTheHeapWasNotChecked) {
  const auto end_of_line = [&] { return line().substr(line().rfind(';')); };
  board->programs = 1;
  chosen.heap = HeapMode::kOff;
  EXPECT_EQ(end_of_line(), "; the heap was not checked");
  chosen.heap = HeapMode::kGuard;
  board->tallies[0].guarded_blocks = board->tallies[1].guarded_blocks = 3'000'000'000;
  board->tallies[1].unguarded_blocks = 5'000'000'000;
  EXPECT_EQ(end_of_line(), "; 6000000000 heap blocks guarded, 5000000000 not guarded");
  board->unwatched_heaps = 1;
  EXPECT_EQ(end_of_line(),
            "; the heap of 1 program was not fully checked, since it has another way to allocate");
}

TEST_F(ClosingLine, AddsUpTheCountsOfEveryThread) {
  board->programs = 1;
  board->errors = 1;
  board->warnings = 2;
  for (Tally* tally : {&board->tallies.front(), &board->tallies.back()}) {
    tally->calls = 3'000'000'000;
    tally->unchecked_calls = 3'000'000'000;
    tally->unknown_extents = 4'000'000'000;
  }
  EXPECT_EQ(line(),
            "1 error, 2 warnings; 6000000000 BLAS or LAPACK calls checked, 6000000000 calls "
            "unchecked, 8000000000 arrays of unknown extent");
}

TEST_F(ClosingLine, NamesTheFirstFiveUncheckedRoutines) {
  board->programs = 1;
  board->tallies[0].unchecked_calls = 1;
  size_t count = 0;
  for (const char* names : {"(a)", "(a, b)", "(a, b, c)", "(a, b, c, d)", "(a, b, c, d, e)",
                            "(a, b, c, d, e, ...)", "(a, b, c, d, e, ...)"}) {
    Board::Routine& routine = board->unchecked_routines[100 - count];
    routine.hash = 1 + (2 * count);
    routine.name[0] = static_cast<char>('a' + count++);
    EXPECT_EQ(
        line(),
        std::string("0 errors, 0 warnings; 0 BLAS or LAPACK calls checked, 1 call unchecked ") +
            names + ", 0 arrays of unknown extent");
  }
}

TEST_F(ClosingLine, NamesTheProgramsThatRanUnchecked) {
  board->launches.add("/bin/b", "/bin/b");
  board->launches.add("a", "a\n");
  board->launches.add("b", "b");
  EXPECT_TRUE(test::contains(line(), "; 3 programs not checked (a\\x0a, b): the checker cannot"));
  for (size_t i = 0; i < Launches::kCapacity; ++i) board->launches.add("b", "b");
  EXPECT_TRUE(test::contains(line(), "; at least 256 programs not checked"));
}

TEST_F(ClosingLine, MentionsWhatDoesNotCount) {
  board->held_errors = 2;
  board->held_warnings = 1;
  board->observers.excused = 1;
  EXPECT_EQ(closing_line(*board, {.check_blas = true}, /*has_survivors=*/true),
            "0 errors, 0 warnings, 1 finding expected or ignored; nothing was intercepted; 3 "
            "aborts in child processes, not shown "
            "because the program succeeded; some processes are still running, and what they find "
            "later is not counted");
}

}  // namespace
}  // namespace tensan::checker
