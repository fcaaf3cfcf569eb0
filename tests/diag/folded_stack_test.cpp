#include "tensan/diag/unwind/folded_stack.h"

#include <alloca.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string>
#include <utility>
#include <vector>

#include "tensan/base/arch/context.h"
#include "tensan/base/build.h"
#include "tensan/base/random.h"
#include "tensan/diag/stack_trace.h"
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
  EXPECT_EQ(spell(fold("aaabbbcccm"), false), "(a)3(b)3(c)3m");
  EXPECT_EQ(spell(fold("aaababam"), false), "(a)3babam") << "a fold starts no other";
}

TEST(FoldedStack, KeepsLaterFramesUnfoldedOnceItsFoldsAreUsedUp) {
  std::string frames;
  std::string expected;
  for (char letter = 'a'; letter < 'a' + 18; ++letter) {
    frames += std::string(3, letter);
    expected += letter < 'a' + 16 ? std::string{'(', letter, ')', '3'} : std::string(3, letter);
  }
  EXPECT_EQ(spell(fold(frames), false), expected);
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

TEST(FoldedStack, AFramesSizeNeedsItsOwnStackPointerAndAHigherOne) {
  const auto usage_of = [](std::initializer_list<uintptr_t> pointers) {
    FoldedStack stack;
    for (const uintptr_t sp : pointers) stack.add(code.data(), sp);
    return std::pair(stack.largest().bytes, stack.largest().frames);
  };
  using Usage = std::pair<uint64_t, uint64_t>;
  EXPECT_EQ(usage_of({16, 48, 64}), Usage(48, 2));
  EXPECT_EQ(usage_of({0, 48, 64}), Usage(16, 1));
  EXPECT_EQ(usage_of({48, 48, 16, 32}), Usage(16, 1));
  EXPECT_EQ(usage_of({16, UINTPTR_MAX}), Usage(UINT32_MAX, 1));
}

TEST(FoldedStack, AFunctionDoesNotInheritTheUsageOfOneThatItEvicts) {
  FoldedStack stack;
  uintptr_t sp = 0;
  for (char& function : code) stack.add(&function, sp += 32);
  stack.add(code.data(), sp + 1000);
  EXPECT_EQ(stack.largest().address, &code.back());
  EXPECT_EQ(stack.largest().bytes, 1000U);
  EXPECT_EQ(stack.largest().frames, 1U);
}

std::vector<void*> first_frames(std::span<void* const> frames, size_t count) {
  return {frames.begin(), frames.begin() + static_cast<ptrdiff_t>(std::min(count, frames.size()))};
}

[[gnu::noinline]] void expect_walk_to_match_a_trace() {
  FoldedStack stack;
  stack.walk_from(__builtin_return_address(0));
  EXPECT_EQ(first_frames(stack.frames(), 5), first_frames(StackTrace::capture(1).frames(), 5));
  EXPECT_LT(stack.largest().bytes, 1U << 20) << "the first frame's stack pointer is unknown";
}

TEST(FoldedStack, AWalkFindsTheReturnAddresses) {
  expect_walk_to_match_a_trace();
  test::keep_frame();
}

TEST(FoldedStack, AWalkThroughASignalFindsTheInterruptedInstruction) {
  static FoldedStack from_handler;
  static FoldedStack from_signal;
  static void* interrupted = nullptr;
  struct sigaction action = {};
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);
  action.sa_sigaction = [](int, siginfo_t*, void* context) {
    from_handler.walk_from(__builtin_return_address(0));
    from_signal.walk_from_signal(*static_cast<ucontext_t*>(context));
    interrupted = as_return_address(instruction_pointer(*static_cast<ucontext_t*>(context)));
  };
  sigaction(SIGUSR1, &action, nullptr);
  raise(SIGUSR1);
  const std::span<void* const> frames = from_signal.frames();
  ASSERT_GT(frames.size(), 3U);
  EXPECT_EQ(frames.front(), interrupted);
  EXPECT_NE(frames.back(), nullptr);
  ASSERT_GT(from_handler.frames().size(), frames.size());
  EXPECT_TRUE(std::ranges::equal(from_handler.frames().last(frames.size()), frames));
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
  EXPECT_GT(stack.folds()[0].times, (8U << 20) / 16) << "an 8 MiB stack must be walked to its end";
}

}  // namespace
}  // namespace tensan::internal
