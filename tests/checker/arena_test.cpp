#include "tensan/checker/core/arena.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cerrno>
#include <span>

#include "tests/checker/watched_calls.h"
#include "tests/support/failing_calls.h"
#include "tests/support/seeds.h"

namespace tensan::checker {
namespace {

TEST(Arena, ThreadsGetAlignedZerosThatNobodyElseHas) {
  Arena arena;
  test::on_threads(4, [&](size_t thread) {
    test::Random random(thread);
    const auto mark = static_cast<char>(thread + 1);
    std::vector<std::span<char>> pieces;
    for (int i = 0; i < 200; ++i) {
      const size_t size = i % 50 == 0 ? Arena::kLargestBytes : 1 + random.below(3000);
      const std::span piece(static_cast<char*>(arena.allocate(size)), size);
      ASSERT_EQ(address_of(piece.data()) % Arena::kAlignmentBytes, 0);
      ASSERT_EQ(std::ranges::count(piece, 0), std::ssize(piece));
      std::ranges::fill(piece, mark);
      pieces.push_back(piece);
    }
    for (const std::span<char> piece : pieces)
      ASSERT_EQ(std::ranges::count(piece, mark), std::ssize(piece));
  });
}

TEST(Arena, GivesNullWithoutMemory) {
  Arena arena;
  const test::FailingCalls failing("mmap", {.error = ENOMEM});
  EXPECT_EQ(arena.allocate(8), nullptr);
}

TEST(Arena, PacksSmallPiecesTogether) {
  Arena arena;
  uintptr_t next = address_of(arena.allocate(1)) + Arena::kAlignmentBytes;
  for (const size_t lines : {1U, 2U, 5U}) {
    EXPECT_EQ(address_of(arena.allocate(lines * Arena::kAlignmentBytes)), next);
    next += lines * Arena::kAlignmentBytes;
  }
}

TEST(Arena, GivesEachPieceTheAlignmentThatItAsksFor) {
  Arena arena;
  const uintptr_t first = address_of(arena.allocate(3, /*alignment=*/1));
  EXPECT_EQ(address_of(arena.allocate(2, /*alignment=*/1)), first + 3);
  EXPECT_EQ(address_of(arena.allocate(8, /*alignment=*/8)), first + 8);
  EXPECT_EQ(address_of(arena.allocate(1)), first + Arena::kAlignmentBytes);
}

TEST(Arena, WhenTwoCallersMapMemoryAtOnceOneGivesItsOwnBack) {
  Arena arena;
  void* first = nullptr;
  bool has_interrupted = false;
  test::WatchedCalls calls([&](std::string_view) {
    if (!std::exchange(has_interrupted, true)) first = arena.allocate(8);
  });
  const void* const second = arena.allocate(8);
  EXPECT_EQ(address_of(second), address_of(first) + Arena::kAlignmentBytes);
  EXPECT_EQ(calls.count("mmap") - calls.count("munmap"), 1);
}

}  // namespace
}  // namespace tensan::checker
