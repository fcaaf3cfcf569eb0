#include "tensan/tensor/workspace.h"

#include <algorithm>
#include <complex>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "tensan/base/sanitizers/asan.h"
#include "tensan/tensor/guarded_array.h"
#include "tensan/tensor/pool.h"
#include "tensan/tensor/probe.h"
#include "tensan/tensor/scratch.h"
#include "tests/support/alone.h"
#include "tests/support/errors.h"
#include "tests/support/faults.h"
#include "tests/support/pages.h"
#include "tests/support/seeds.h"

namespace tensan {
namespace {

TEST(Workspace, SlicesAreAlignedDisjointAndInside) {
  WorkspaceLayout layout;
  const auto bytes = layout.add<uint8_t>("bytes", 3);
  const auto none = layout.add<double>("none", 0);
  const auto complex = layout.add<std::complex<double>>("complex", 5);
  const Workspace workspace(layout);

  EXPECT_EQ(workspace[bytes].size(), 3U);
  EXPECT_EQ(workspace[none].size(), 0U);
  EXPECT_EQ(workspace[complex].size(), 5U);
  const auto first = reinterpret_cast<uintptr_t>(workspace[bytes].data());
  const auto last = reinterpret_cast<uintptr_t>(workspace[complex].data());
  EXPECT_EQ(first % 64, 0U);
  EXPECT_EQ(last % 64, 0U);
  EXPECT_GE(last, first + 3);
  EXPECT_LE(last + 80 - first, layout.size_bytes());
  std::ranges::fill(workspace[bytes], 1);
  std::ranges::fill(workspace[complex], 1);
}

TEST(Workspace, RefusesBadLayouts) {
  WorkspaceLayout layout;
  EXPECT_ERROR(layout.add<int>("ids", -1), "slice 'ids' has a negative length, -1");
  EXPECT_ERROR(layout.allow_read_ahead<int>(-1), "slice 'read-ahead' has a negative length");
  EXPECT_ERROR(layout.add<int>("ids", int64_t{1} << 62),
               "the size of workspace slice 'ids' overflows: 4611686018427387904 elements of 4 "
               "bytes");
  layout.add<char>("half", INT64_MAX / 2);
  EXPECT_ERROR(layout.add<char>("rest", INT64_MAX / 2), "overflows");
  EXPECT_ERROR(layout.add<char>("all", INT64_MAX), "overflows");
  EXPECT_ERROR(Workspace{layout}, "out of memory");
}

TEST(Workspace, RefusesForeignSlices) {
  WorkspaceLayout layout;
  WorkspaceLayout other;
  layout.add<int>("own", 1);
  const Workspace workspace(layout);
  EXPECT_ERROR(workspace[other.add<int>("foreign", 1)], "not part of the layout");
  EXPECT_ERROR(workspace[layout.add<int>("late", 1)], "not part of the layout");
}

TEST(Workspace, KnowsItsLayoutAmongVeryMany) {
  WorkspaceLayout first;
  const auto foreign = first.add<int>("foreign", 1);
  for (int i = 1; i < 1 << 16; ++i) const WorkspaceLayout unused;
  WorkspaceLayout layout;
  const auto own = layout.add<int>("own", 1);
  const Workspace workspace(layout);
  EXPECT_EQ(workspace[own].size(), 1U);
  EXPECT_ERROR(workspace[foreign], "not part of the layout");
}

// Adds some slices, whose sizes are on and beside multiples of the alignment.
std::vector<Slice<std::byte>> add_slices(WorkspaceLayout& layout, test::Random& random) {
  std::vector<Slice<std::byte>> slices;
  for (uint64_t left = 1 + random.below(4); left > 0; --left) {
    const auto size = static_cast<int64_t>((64 * random.below(3)) + random.below(3));
    slices.push_back(layout.add<std::byte>("slice", std::max<int64_t>(size - 1, 0)));
  }
  return slices;
}

void check_packing(test::Random& random, size_t fence_bytes) {
  const auto padded = [&](size_t size) { return ((size + 63) / 64 * 64) + fence_bytes; };
  WorkspaceLayout layout;
  const std::vector<Slice<std::byte>> slices = add_slices(layout, random);
  const size_t ahead = 63 + random.below(3);
  layout.allow_read_ahead<char>(static_cast<int64_t>(ahead));
  const Workspace workspace(layout);

  std::byte* const start = workspace[slices[0]].data() - fence_bytes;
  std::byte* next = start + fence_bytes;
  std::byte* unused = start;
  for (const Slice<std::byte> slice : slices) {
    const std::span<std::byte> bytes = workspace[slice];
    ASSERT_EQ(bytes.data(), next);
    EXPECT_TRUE(test::is_poisoned_if_asan({unused, next}));
    std::ranges::fill(bytes, std::byte{0});
    unused = next + bytes.size();
    next += padded(bytes.size());
  }
  ASSERT_EQ(start + layout.size_bytes(), next + padded(ahead));
  EXPECT_TRUE(test::is_poisoned_if_asan({unused, start + layout.size_bytes()}));
}

TEST(Workspace, TakesOnlyTheRoomThatAlignmentAndFencesNeed) {
  test::for_each_seed(40, [](test::Random& random) {
    check_packing(random, internal::kChecked ? 64 : 0);
    internal::Probe probe;
    const internal::ProbeScope scope(&probe);
    check_packing(random, 64);
  });
}

TEST(Workspace, ItsFencesVaryWithAProbesFill) {
  const auto byte_past_the_end = [](std::byte fill) {
    internal::Probe probe;
    probe.fill = fill;
    const internal::ProbeScope scope(&probe);
    const internal::Scratch<std::byte> scratch("slice", 8);
    internal::unpoison(&scratch[8], 1);
    return scratch[8];
  };
  EXPECT_NE(byte_past_the_end(std::byte{1}), byte_past_the_end(std::byte{2}));
}

constexpr internal::GuardedWorkspaces::Settings kGuardedAtStart = {
    .guard_side = internal::GuardSide::kStart, .garbage = std::byte{1}, .fill = std::byte{0x6b}};

TEST(Workspace, InTheAuditEachSliceIsFilledAndHasItsOwnGuards) {
  const internal::GuardedWorkspaces guarding(kGuardedAtStart);
  test::for_each_seed(10, [](test::Random& random) {
    WorkspaceLayout layout;
    const std::vector<Slice<std::byte>> slices = add_slices(layout, random);
    layout.allow_read_ahead<double>(static_cast<int64_t>(internal::page_bytes()));
    layout.allow_read_ahead<char>(1);
    const Workspace workspace(layout);
    for (const Slice<std::byte> slice : slices) {
      const std::span<std::byte> bytes = workspace[slice];
      EXPECT_EQ(std::ranges::count(bytes, kGuardedAtStart.fill), std::ssize(bytes));
      EXPECT_EQ(test::page_access(bytes.data() - 1), '-');
      EXPECT_EQ(test::page_access(bytes.data() + bytes.size() + (8 * internal::page_bytes()) - 1),
                'w');
    }
  });
}

TEST(Scratchpad, HasExactlyItsElementsAndItsSpares) {
  const internal::GuardedWorkspaces guarding(kGuardedAtStart);
  const auto size_of = [](const internal::Scratchpad& pad) {
    return internal::GuardedArray::around(pad.bytes())->bytes().size();
  };
  EXPECT_EQ(size_of(internal::Scratch<int32_t>("slice", 70'001)), 280'004U);
  EXPECT_EQ(size_of(internal::Scratchpad("slice", 3, DType::kFloat64)), 24U);

  internal::Scratchpad pad;
  const size_t page = internal::page_bytes();
  EXPECT_EQ(test::page_access(pad.allocate("slice", 0, page + 1) + page), '-');
  EXPECT_EQ(test::page_access(pad.allocate("slice", 0, page + 1, /*spare_count=*/1) + page), 'w');
}

// A Probe fills every byte that is requested from the pool, which reveals the block's size.
TEST(Workspace, OwnsTheElementsThatALibraryMayReadAhead) {
  using Element = std::complex<double>;
  constexpr int64_t kCount = 10;
  constexpr int64_t kAhead = 100;
  internal::Probe probe;
  probe.fill = std::byte{0x5a};
  const auto last_byte_ahead = [](const void* slice) {
    const std::byte* last =
        static_cast<const std::byte*>(slice) + ((kCount + kAhead) * sizeof(Element)) - 1;
    internal::unpoison(last, 1);
    return *last;
  };
  const internal::ProbeScope scope(&probe);

  WorkspaceLayout layout;
  layout.allow_read_ahead<Element>(kAhead);
  layout.allow_read_ahead<char>(1);
  const auto slice = layout.add<Element>("slice", kCount);
  const Workspace workspace(layout);
  EXPECT_EQ(last_byte_ahead(workspace[slice].data()), probe.fill);

  internal::Scratchpad pad;
  EXPECT_EQ(last_byte_ahead(pad.allocate("slice", kCount, sizeof(Element), kAhead)), probe.fill);
}

// Three slices of 64 bytes. Under a probe they have fences of 64 bytes, in any build.
struct ThreeSlices {
  std::byte* at(ptrdiff_t offset) const { return workspace[first].data() + offset; }

  WorkspaceLayout layout;
  const Slice<std::byte> first = layout.add<std::byte>("first", 64);
  const Slice<std::byte> middle = layout.add<std::byte>("middle", 64);
  const Slice<std::byte> last = layout.add<std::byte>("last", 64);
  const Workspace workspace{layout};
};

// Stands for a library that is not instrumented.
void clear_unseen(std::byte* start, size_t size_bytes) {
  internal::unpoison(start, size_bytes);
  std::memset(start, 0, size_bytes);
}

// Leaves out the stacks, which take most of a report's time.
test::Outcome run_probed(const std::function<void()>& body) {
  setenv("ASAN_OPTIONS", "symbolize=0", 1);
  test::Outcome outcome = test::run_alone("stack_trace_depth=0:halt_on_error=0", [&] {
    internal::Probe probe;
    const internal::ProbeScope scope(&probe);
    body();
  });
  unsetenv("ASAN_OPTIONS");
  return outcome;
}

void expect_one_overflow(const std::function<void()>& body, const std::string& text) {
  const test::Outcome outcome = run_probed(body);
  EXPECT_TRUE(outcome.exited_with(66));
  EXPECT_TRUE(outcome.says("tensan: workspace-overflow\n~" + text + "\n"));
  EXPECT_EQ(outcome.count("ERROR: tensan"), 1U) << outcome.output;
}

TEST(WorkspaceDeathTest, DamageIsBlamedOnTheNearestSlice) {
  const std::vector<std::pair<ptrdiff_t, std::string>> cases = {
      {-64, "'first' ~ written before its start, at index -64"},
      {95, "'first' ~ written past its end, at index 95"},
      {97, "'middle' ~ written before its start, at index -31"},
      {192, "'middle' ~ written past its end, at index 64"},
      {383, "'last' ~ written past its end, at index 127"}};
  for (const auto& [offset, text] : cases)
    expect_one_overflow([offset] { clear_unseen(ThreeSlices().at(offset), 1); }, text);
  expect_one_overflow([] { clear_unseen(ThreeSlices().at(0), 384); },
                      "'first' ~ written past its end, at index 64");
}

TEST(WorkspaceDeathTest, AWorkspaceWithoutSlicesHasAFenceToo) {
  const auto write_to_empty = [] {
    const WorkspaceLayout layout;
    std::byte* const next_block = internal::PoolBlock(layout.size_bytes()).data();
    const Workspace workspace(layout);
    clear_unseen(next_block, 1);
  };
  expect_one_overflow(write_to_empty, "an empty workspace was written");
}

TEST(WorkspaceDeathTest, InTheAuditDamageIsReportedToo) {
  const auto overrun = [] {
    const internal::GuardedWorkspaces guarding(kGuardedAtStart);
    const ThreeSlices slices;
    clear_unseen(slices.workspace[slices.middle].data(), 65);
  };
  expect_one_overflow(overrun, "'middle' ~ written past its end, at index 64");
}

TEST(Workspace, AProbeMayIgnoreDamage) {
  internal::Probe probe;
  probe.ignores_fences = true;
  const internal::ProbeScope scope(&probe);
  clear_unseen(ThreeSlices().at(0), 384);
  EXPECT_EQ(probe.live_blocks, 0);
}

#if TENSAN_ASAN

// Other workspaces lie on both sides of the one that is overrun, and some have ended.
void clear_among_others(ptrdiff_t offset, size_t size_bytes) {
  std::array<std::optional<ThreeSlices>, 6> all;
  for (std::optional<ThreeSlices>& each : all) each.emplace();
  all[5].reset();
  all[3].reset();
  all[1].reset();
  std::memset(all[2]->at(offset), 0, test::opaque(size_bytes));
}

TEST(WorkspaceDeathTest, AsansReportIsExplainedWithTheFirstByteOutside) {
  expect_one_overflow([] { clear_among_others(-64, 1); },
                      "'first' ~ accessed before its start, at index -64");
  expect_one_overflow([] { clear_among_others(130, 100); },
                      "'middle' ~ accessed past its end, at index 64");
  expect_one_overflow([] { clear_among_others(383, 1); },
                      "'last' ~ accessed past its end, at index 127");
  const auto in_the_audit = [] {
    const internal::GuardedWorkspaces guarding(kGuardedAtStart);
    clear_among_others(0, 100);
  };
  expect_one_overflow(in_the_audit, "'first' ~ accessed past its end, at index 64");
}

TEST(WorkspaceDeathTest, AsansReportOfOtherMemoryIsLeftAlone) {
  for (const ptrdiff_t offset : {-65, 384}) {
    const test::Outcome outcome = run_probed([&] { clear_among_others(offset, 1); });
    EXPECT_TRUE(outcome.says("ERROR: AddressSanitizer"));
    EXPECT_FALSE(outcome.says("workspace-overflow"));
  }
}

#endif

#if TENSAN_CHECKED

// Calls `touch` on an element of the middle slice, in a block that a larger workspace has used.
void touch_element(int64_t count, int64_t index, void (*touch)(int32_t*)) {
  for (const int64_t padding : {5000, 4500}) {
    WorkspaceLayout layout;
    layout.add<int32_t>("before", padding == 5000 ? 500 : 16);
    const auto slice = layout.add<int32_t>("middle", count);
    layout.add<int32_t>("after", padding);
    const Workspace workspace(layout);
    if (padding == 4500) touch(workspace[slice].data() + index);
  }
}

void store(int32_t* element) { *static_cast<volatile int32_t*>(element) = 0; }

void store_unseen(int32_t* element) {
  clear_unseen(reinterpret_cast<std::byte*>(element), sizeof *element);
}

TEST(WorkspaceDeathTest, OneElementTooFarIsReportedWithItsSlice) {
  for (const int64_t count : {0, 1, 15, 16}) {
    for (const auto touch : {store, store_unseen}) {
      EXPECT_EXIT(touch_element(count, count, touch), testing::ExitedWithCode(66),
                  "workspace-overflow\nworkspace slice 'middle' .* past its end, at index " +
                      std::to_string(count) + "\n.*workspace_test.cpp");
    }
  }
  EXPECT_EXIT(touch_element(4, -1, store), testing::ExitedWithCode(66),
              "'middle' .* before its start, at index -1");
  touch_element(16, 15, store);
}

#endif

}  // namespace
}  // namespace tensan
