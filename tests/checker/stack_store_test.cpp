#include "tensan/checker/core/stack_store.h"

#include <gtest/gtest.h>

#include <cerrno>
#include <map>
#include <memory>

#include "tensan/checker/core/arena.h"
#include "tests/support/failing_calls.h"
#include "tests/support/seeds.h"

namespace tensan::checker {
namespace {

using Addresses = std::vector<void*>;

// Few addresses, so that stacks repeat and share their starts.
Addresses any_stack(test::Random& random) {
  Addresses stack(random.below(random.below(2) == 0 ? 4 : StackStore::kMostFrames + 1));
  for (void*& address : stack) address = pointer_to(0x401000 * (1 + random.below(4)));
  return stack;
}

Addresses frames_of(const StackStore& store, StackId id) {
  return {store.frames(id).begin(), store.frames(id).end()};
}

TEST(StackStore, GivesEachStackOneIdAsAMapDoes) {
  test::for_each_seed(5, [](test::Random& random) {
    const auto store = std::make_unique<StackStore>();
    std::map<Addresses, StackId> model;
    for (int step = 0; step < 10000; ++step) {
      const Addresses stack = any_stack(random);
      const auto next_id = static_cast<StackId>(model.size() + 1);
      ASSERT_EQ(store->keep(stack), model.try_emplace(stack, next_id).first->second);
    }
    for (const auto& [stack, id] : model) ASSERT_EQ(frames_of(*store, id), stack);
  });
}

TEST(StackStore, WhenFullKeepsWhatItHas) {
  const auto store = std::make_unique<StackStore>();
  const auto keep = [&](uintptr_t number) { return store->keep(Addresses{pointer_to(number)}); };
  for (uintptr_t number = 1; number <= StackStore::kCapacity; ++number)
    ASSERT_EQ(keep(number), number);
  EXPECT_EQ(keep(StackStore::kCapacity + 1), 0);
  EXPECT_EQ(keep(StackStore::kCapacity), StackStore::kCapacity);
  EXPECT_TRUE(store->frames(0).empty());
}

TEST(StackStore, WhenCrowdedKeepsOnlyInnermostFrames) {
  const auto store = std::make_unique<StackStore>();
  Addresses stack(StackStore::kMostFrames, pointer_to(1));
  for (uintptr_t number = 1; number <= StackStore::kCapacity; ++number) {
    stack.back() = pointer_to(number);
    ASSERT_NE(store->keep(stack), 0);
  }
  EXPECT_EQ(frames_of(*store, store->keep(stack)).size(), StackStore::kFramesWhenCrowded);
  EXPECT_EQ(frames_of(*store, 1).size(), StackStore::kMostFrames);
}

TEST(StackStore, WithoutMemoryKeepsNothingUntilThereIsSome) {
  const auto store = std::make_unique<StackStore>();
  const Addresses stack = {pointer_to(1), pointer_to(2)};
  {
    const test::FailingCalls failing("mmap", {.error = ENOMEM});
    EXPECT_EQ(store->keep(stack), 0);
  }
  EXPECT_EQ(frames_of(*store, store->keep(stack)), stack);
}

TEST(StackStore, ThreadsThatAddTheSameStacksReadThemBackWhole) {
  const auto store = std::make_unique<StackStore>();
  test::on_threads(4, [&](size_t thread) {
    test::Random random(thread / 2);
    for (int step = 0; step < 5000; ++step) {
      const Addresses stack = any_stack(random);
      ASSERT_EQ(frames_of(*store, store->keep(stack)), stack);
    }
  });
}

}  // namespace
}  // namespace tensan::checker
