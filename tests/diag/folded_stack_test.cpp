#include "tensan/diag/unwind/folded_stack.h"

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <utility>

#include "tensan/diag/random.h"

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

}  // namespace
}  // namespace tensan::internal
