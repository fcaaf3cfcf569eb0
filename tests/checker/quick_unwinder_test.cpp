#include "tensan/checker/core/quick_unwinder.h"

#include <gtest/gtest.h>
#include <unwind.h>

#include <algorithm>
#include <memory>

#include "tensan/checker/core/arena.h"
#include "tensan/checker/core/stack_cache.h"
#include "tests/checker/frames.h"
#include "tests/support/seeds.h"

namespace tensan::checker {
namespace {

constinit QuickUnwinder unwinder;
constinit thread_local size_t frames_wanted = 0;

// The model: libgcc's own walk, from the same return address.
std::vector<void*> walk_with_libgcc(void* first) {
  std::vector<void*> all;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* list) {
        static_cast<std::vector<void*>*>(list)->push_back(pointer_to(_Unwind_GetIP(frame)));
        return _URC_NO_REASON;
      },
      &all);
  return {std::ranges::find(all, first), all.end()};
}

[[gnu::noinline]] void compare_walks(const test::Link* /*next*/) {
  const CallSite site = TENSAN_CALL_SITE();
  std::vector<void*> expected = walk_with_libgcc(site.return_address);
  ASSERT_GE(expected.size(), frames_wanted);
  expected.resize(frames_wanted);
  std::vector<void*> found(frames_wanted);
  found.resize(unwinder.unwind(site, found));
  EXPECT_EQ(found, expected);

  // Many different stacks meet here, with the same site and often the same stack pointer.
  constinit static StackStore store;
  thread_local const auto kCache = std::make_unique<StackCache>();
  expected.resize(std::min(expected.size(), StackStore::kMostFrames));
  for (int round = 0; round < 2 && !expected.empty(); ++round) {
    const auto cached = store.frames(kCache->keep(site, expected.size(), unwinder, store));
    EXPECT_EQ(std::vector(cached.begin(), cached.end()), expected);
  }
}

void compare_under_any_frames(test::Random& random) {
  std::vector<test::Link> chain(1 + random.below(20));
  for (test::Link& link : chain) {
    const auto& shapes =
        random.below(2) == 0 ? test::kFramesWithPointer : test::kFramesWithoutPointer;
    link = shapes[random.below(shapes.size())];
  }
  frames_wanted = random.below(chain.size() + 2);
  chain.push_back({compare_walks});
  if (random.below(8) == 0) unwinder.forget_rules();
  chain[0].call(&chain[1]);
}

TEST(QuickUnwinder, FindsTheFramesThatLibgccFinds) {
  test::for_each_seed(500, compare_under_any_frames);
}

TEST(QuickUnwinder, ThreadsShareItsRules) {
  test::on_threads(4, [](size_t thread) {
    test::Random random(thread);
    for (int i = 0; i < 100; ++i) compare_under_any_frames(random);
  });
}

[[gnu::noinline]] void walk_to_the_end() {
  const CallSite site = TENSAN_CALL_SITE();
  std::vector<void*> found(200);
  found.resize(unwinder.unwind(site, found));
  std::vector<void*> expected = walk_with_libgcc(site.return_address);
  std::erase(expected, nullptr);
  EXPECT_EQ(found, expected);
}

TEST(QuickUnwinder, StopsAtTheStartOfAThread) {
  test::on_threads(1, [](size_t) { walk_to_the_end(); });
}

TEST(QuickUnwinder, StopsAtCodeThatHasNoTable) {
  const auto generated_code = std::make_unique<std::array<char, 64>>();
  void* const address = generated_code->data() + 32;
  std::array<void*, 4> found = {};
  // Reading this stack would crash.
  ASSERT_EQ(unwinder.unwind({address, /*stack_pointer=*/8, /*frame_pointer=*/8}, found), 1);
  EXPECT_EQ(found[0], address);
}

// Keeps the caller's stack twice, and says whether the second time did without the store.
constinit thread_local bool was_recognised = false;
[[gnu::noinline]] void keep_twice(const test::Link* /*next*/) {
  const CallSite site = TENSAN_CALL_SITE();
  constinit static StackStore store;
  static const auto kCache = std::make_unique<StackCache>();
  const auto unused = std::make_unique<StackStore>();
  const StackId id = kCache->keep(site, 3, unwinder, store);
  EXPECT_EQ(store.frames(id).size(), 3);
  was_recognised = kCache->keep(site, 3, unwinder, *unused) == id && unused->size() == 0;
  const auto fresh = std::make_unique<StackCache>();
  EXPECT_EQ(fresh->find_at_once(site, 3), 0);
  fresh->keep(site, 3, unwinder, store);
  EXPECT_EQ(fresh->find_at_once(site, 3), was_recognised ? id : 0);
}

TEST(StackCache, RecognisesAStackUnlessAFrameIsHuge) {
  struct Tag;
  for (const auto& [link, is_recognised] : {std::pair(test::kFramesWithPointer[0], true),
                                            {{test::with_locals<Tag, 400'000>}, true},
                                            {{test::with_locals<Tag, 600'000>}, false}}) {
    // On aarch64 the unwinder itself stops at a frame of 256 KiB.
    if (!internal::arch::kCallPushesReturnAddress && link.call != test::kFramesWithPointer[0].call)
      continue;
    const std::array<test::Link, 2> chain = {link, {keep_twice}};
    chain[0].call(&chain[1]);
    EXPECT_EQ(was_recognised, is_recognised);
  }
}

}  // namespace
}  // namespace tensan::checker
