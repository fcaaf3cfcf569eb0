#include "tensan/diag/unwind/folded_stack.h"

#include <alloca.h>
#include <gtest/gtest.h>

#include <array>
#include <string>
#include <utility>

#include "tensan/base/build.h"
#include "tensan/base/random.h"
#include "tests/support/faults.h"

namespace tensan::internal {
namespace {

std::array<char, 128> code;

// A letter for each frame.
FoldedStack fold(std::string_view frames) {
  FoldedStack stack;
  for (const char letter : frames) stack.add(&code[static_cast<unsigned char>(letter)], 0);
  return stack;
}

std::string spell(const FoldedStack& stack, bool expand) {
  std::string letters;
  for (void* frame : stack.frames())
    letters += static_cast<char>(static_cast<char*>(frame) - code.data());
  for (size_t i = stack.folds().size(); i > 0; --i) {
    const Fold& each = stack.folds()[i - 1];
    const std::string cycle = letters.substr(each.end - each.length, each.length);
    if (!expand) letters.replace(each.end - each.length, each.length, "(" + cycle + ")");
    if (!expand) letters.insert(each.end + 2, std::to_string(each.times + 1));
    for (uint64_t time = 0; expand && time < each.times; ++time) letters.insert(each.end, cycle);
  }
  return letters;
}

TEST(FoldedStack, FoldsThreeOrMoreRepetitions) {
  EXPECT_EQ(spell(fold("xaaym"), false), "xaaym");
  EXPECT_EQ(spell(fold("xaaaaaym"), false), "x(a)5ym");
  EXPECT_EQ(spell(fold("xabcabcabcabcabm"), false), "x(abc)4abm");
  EXPECT_EQ(spell(fold("aaabcbcbcm"), false), "(a)3(bc)3m");
}

TEST(FoldedStack, AccountsForEveryFrame) {
  Random random(1);
  for (int round = 0; round < 500; ++round) {
    std::string frames;
    for (size_t i = random.below(600); i > 0; --i) frames += "aab"[random.below(3)];
    const FoldedStack stack = fold(frames);
    const std::string kept = spell(stack, true);
    EXPECT_TRUE(frames.starts_with(kept));
    EXPECT_EQ(kept.size() + stack.omitted(), frames.size());
  }
}

TEST(FoldedStack, ManySmallFramesCanOutweighALargeOne) {
  FoldedStack stack;
  uintptr_t sp = 4096;
  const auto add = [&](size_t function, uintptr_t bytes) {
    stack.add(&code[function], std::exchange(sp, sp + bytes));
  };
  add(0, 5000);
  for (int i = 0; i < 100; ++i) add(1, 64);
  for (size_t other = 2; other < code.size(); ++other) add(other, 32);
  EXPECT_EQ(stack.largest().address, &code[1]);
  EXPECT_EQ(stack.largest().bytes, 6400U);
  EXPECT_EQ(stack.largest().frames, 100U);
}

// Walks the stack while the caller's frame says that it was called by itself, from this same place.
[[gnu::noinline]] TENSAN_UNINSTRUMENTED void walk_in_circle(FoldedStack& stack, void* record) {
  auto* const saved = static_cast<void* volatile*>(record);
  void* const frame_pointer = saved[0];
  void* const return_address = saved[1];
  saved[0] = record;
  saved[1] = __builtin_return_address(0);
  stack.walk_from(__builtin_return_address(0));
  saved[0] = frame_pointer;
  saved[1] = return_address;
}

[[gnu::noinline]] TENSAN_UNINSTRUMENTED void be_own_caller(FoldedStack& stack) {
  // With a frame of unknown size, the unwind tables have to go by the frame pointer.
  void* const volatile block = alloca(test::opaque<size_t>(16));
  walk_in_circle(stack, __builtin_frame_address(0));
  static_cast<void>(block);
  test::keep_frame();
}

TEST(FoldedStack, AWalkThatGoesInACircleEnds) {
  FoldedStack stack;
  be_own_caller(stack);
  ASSERT_EQ(stack.folds().size(), 1U);
  EXPECT_GT(stack.folds()[0].times, 1000U);
}

}  // namespace
}  // namespace tensan::internal
