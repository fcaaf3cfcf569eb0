#include "tensan/tensor/guarded_array.h"

#include <algorithm>
#include <cerrno>
#include <deque>
#include <fstream>
#include <optional>

#include "tests/support/errors.h"
#include "tests/support/failing_calls.h"
#include "tests/support/pages.h"
#include "tests/support/seeds.h"

namespace tensan::internal {
namespace {

using test::is_poisoned_if_asan;
using test::is_unpoisoned;
using test::page_access;

constexpr size_t kGuardBytes = size_t{16} << 20;
constexpr std::byte kGarbage{0x77};
constexpr Placement kAtStart = {GuardSide::kStart, kGarbage};

NamedArray chars(size_t count) { return {"chars", count, 1}; }

// The pages between the array's guards.
std::span<std::byte> pages_of(const GuardedArray& array) {
  std::byte* start = array.bytes().data() - (address_of(array.bytes().data()) % page_bytes());
  std::byte* end = start;
  while (page_access(start - 1) == 'w') start -= page_bytes();
  while (page_access(end) == 'w') end += page_bytes();
  return {start, end};
}

void check_placement(size_t size, const Placement& placement) {
  const GuardedArray array(chars(size), placement);
  const std::span<std::byte> bytes = array.bytes();
  const std::span<std::byte> pages = pages_of(array);
  const std::span<std::byte> front = {pages.data(), bytes.data()};
  const std::span<std::byte> back = pages.subspan(front.size() + size);
  ASSERT_EQ(bytes.size(), size);
  ASSERT_EQ(address_of(bytes.data()) % placement.alignment_bytes, 0U);
  ASSERT_GE(back.size(), placement.readable_bytes);

  const size_t lead = placement.guard_side == GuardSide::kNeither ? page_bytes() : 0;
  const size_t used = std::max<size_t>(size + placement.readable_bytes, 1);
  ASSERT_LT(pages.size() - lead - used, page_bytes()) << "a page is wasted";
  if (placement.guard_side == GuardSide::kEnd) {
    ASSERT_LT(back.size() - placement.readable_bytes, placement.alignment_bytes);
  } else {
    ASSERT_EQ(front.size(), lead);
  }

  ASSERT_TRUE(is_unpoisoned(bytes));
  ASSERT_TRUE(is_poisoned_if_asan(back));
  ASSERT_TRUE(is_poisoned_if_asan(front.first(front.size() / 8 * 8)));  // ASan's granularity.
  std::ranges::fill(bytes, std::byte{0});
  ASSERT_EQ(array.damage(), nullptr);
  ASSERT_TRUE(is_unpoisoned(pages));
  for (const std::span<std::byte> fence : {back, front}) {
    if (fence.empty()) continue;
    for (std::byte* byte : {&fence.back(), &fence.front()}) {
      *byte = static_cast<std::byte>(std::to_integer<int>(*byte) + 1);
      ASSERT_EQ(array.damage(), byte);
    }
  }
}

TEST(GuardedArray, IsAsCloseToItsGuardAsThePlacementAllows) {
  const size_t page = page_bytes();
  for (const GuardSide side : {GuardSide::kStart, GuardSide::kEnd, GuardSide::kNeither}) {
    for (const size_t size : {size_t{0}, size_t{1}, size_t{72}, page - 1, page, page + 1}) {
      for (const auto& [alignment, readable] : {std::pair{1U, 0U}, {8U, 1U}, {64U, 5000U}}) {
        SCOPED_TRACE(testing::Message() << int(side) << ' ' << size << ' ' << alignment);
        check_placement(size, {side, kGarbage, alignment, readable});
      }
    }
  }
}

TEST(GuardedArray, OwnsExactlyItsPagesAndGuards) {
  const GuardedArray array(chars(page_bytes()), kAtStart);
  const std::byte* first = array.bytes().data() - kGuardBytes;
  const std::byte* last = &array.bytes().back() + kGuardBytes;
  for (const std::byte* byte : {first, last}) {
    EXPECT_EQ(page_access(byte), '-');
    EXPECT_EQ(GuardedArray::around(byte), &array);
  }
  EXPECT_EQ(GuardedArray::around(first - 1), nullptr);
  EXPECT_EQ(GuardedArray::around(last + 1), nullptr);
}

TEST(GuardedArray, IsFoundWhileItLives) {
  std::array<std::optional<GuardedArray>, 5> arrays;
  test::for_each_seed(50, [&](Random& random) {
    std::optional<GuardedArray>& toggled = arrays[random.below(arrays.size())];
    if (toggled) {
      const std::span<std::byte> bytes = toggled->bytes();
      toggled.reset();
      EXPECT_EQ(GuardedArray::around(bytes.data()), nullptr);
      EXPECT_TRUE(is_poisoned_if_asan(bytes));
    } else {
      toggled.emplace(chars(page_bytes()), kAtStart);
    }
    for (std::optional<GuardedArray>& array : arrays) {
      if (!array) continue;
      EXPECT_EQ(GuardedArray::around(array->bytes().data()), &*array);
    }
  });
}

TEST(GuardedArray, MeasuresAStrayAccess) {
  const GuardedArray array({"ids", 3, 4}, {GuardSide::kNeither, kGarbage});
  const std::byte* start = array.bytes().data();
  for (const auto& [offset, distance] : {std::pair{-9, 9U}, {-1, 1U}, {5, 0U}, {12, 0U}, {20, 8U}})
    EXPECT_EQ(array.distance_bytes(start + offset), distance) << offset;
  EXPECT_EQ(array.overflow(start + 16, "read", {}).message,
            "workspace slice 'ids' (3 elements of 4 bytes) was read past its end, at index 4");
}

TEST(GuardedArray, OpensOneGuardPageAtATimeUntilItEnds) {
  std::optional<GuardedArray> array(std::in_place, chars(page_bytes()), kAtStart);
  const std::span<std::byte> before = {array->bytes().data() - page_bytes(), page_bytes()};
  const std::span<std::byte> after = {array->bytes().data() + page_bytes(), page_bytes()};
  const auto access = [&] {
    return std::string{page_access(before.data() - 1), page_access(before.data()),
                       page_access(after.data()), page_access(&after.back() + 1)};
  };

  array->open_guard(&after[100], /*for_writing=*/false);
  array->open_guard(&after[200], /*for_writing=*/false);
  ASSERT_EQ(access(), "--r-");
  EXPECT_EQ(std::ranges::count(after, kGarbage), std::ssize(after));
  EXPECT_TRUE(array->is_guard_open(&after.back()));
  EXPECT_FALSE(array->is_guard_open(&before.back()));

  array->open_guard(&before.back(), /*for_writing=*/true);
  array->open_guard(after.data(), /*for_writing=*/true);
  ASSERT_EQ(access(), "-ww-");
  before[0] = std::byte{1};
  array->open_guard(before.data(), /*for_writing=*/false);
  EXPECT_EQ(access(), "-ww-");
  EXPECT_EQ(before[0], std::byte{1});

  array.reset();
  EXPECT_EQ(access(), "----");
}

// Makes and ends an array. Returns where it was.
const std::byte* use_once(size_t size) {
  return GuardedArray(chars(size), kAtStart).bytes().data();
}

TEST(GuardedArraySpares, TheLatestOfTheSameSizeIsReused) {
  const std::vector<const std::byte*> first = {use_once(page_bytes()), use_once(2 * page_bytes()),
                                               use_once(3 * page_bytes())};
  for (const size_t index : {0U, 2U, 1U, 1U, 0U, 2U}) {
    const test::FailingCalls no_mappings("mmap", {ENOMEM});
    EXPECT_EQ(use_once((index + 1) * page_bytes()), first[index]);
  }
}

TEST(GuardedArraySpares, AreBoundedInNumber) {
  std::deque<GuardedArray> arrays;
  std::vector<const std::byte*> starts;
  for (int i = 0; i < 260; ++i)
    starts.push_back(arrays.emplace_back(chars(1), kAtStart).bytes().data());
  while (!arrays.empty()) arrays.pop_front();
  std::string access;
  access.reserve(starts.size());
  for (const std::byte* start : starts) access += page_access(start);
  EXPECT_EQ(access, std::string(4, ' ') + std::string(256, 'w'));
}

TEST(GuardedArraySpares, AreBoundedInBytes) {
  constexpr size_t kMostBytes = size_t{64} << 20;
  const std::byte* whole = use_once(kMostBytes);
  EXPECT_EQ(use_once(kMostBytes), whole);

  const std::byte* too_large = use_once(kMostBytes + 1);
  const std::span<const std::byte> pages = {too_large, kMostBytes + page_bytes()};
  EXPECT_EQ(page_access(too_large - kGuardBytes), ' ');
  EXPECT_EQ(page_access(&pages.back() + kGuardBytes), ' ');
  EXPECT_EQ(page_access(whole), 'w');

  const std::byte* most = use_once(kMostBytes - page_bytes());
  EXPECT_EQ(page_access(whole), ' ');
  EXPECT_TRUE(is_unpoisoned({whole, kMostBytes})) << "the next mapping here would be poisoned";
  const std::byte* rest = use_once(page_bytes());
  EXPECT_EQ(page_access(most), 'w');
  use_once(2 * page_bytes());
  EXPECT_EQ(page_access(most), ' ');
  EXPECT_EQ(page_access(rest), 'w');
}

// The kernel usually puts such mappings side by side.
TEST(GuardedArray, LeavesItsNeighboursGuardsInPlace) {
  constexpr size_t kTooLargeToKeep = size_t{65} << 20;
  std::array<std::optional<GuardedArray>, 3> arrays;
  for (auto& array : arrays) array.emplace(chars(kTooLargeToKeep), kAtStart);
  arrays[1].reset();
  for (const auto& array : arrays) {
    if (!array) continue;
    EXPECT_EQ(page_access(array->bytes().data() - kGuardBytes), '-');
    EXPECT_EQ(page_access(&array->bytes().back() + kGuardBytes), '-');
  }
}

size_t address_space_bytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * page_bytes();
}

TEST(GuardedArray, ThrowsAndLeavesNothingMappedIfThereIsNoMemory) {
  EXPECT_ERROR(use_once(size_t{1} << 60), "out of memory: 1152921504606846976 bytes are needed");
  const size_t before = address_space_bytes();
  for (const char* call : {"mmap", "mprotect"}) {
    const test::FailingCalls failing(call, {ENOMEM});
    EXPECT_ERROR(use_once(size_t{1} << 30), "cannot map 1073741824 bytes between guard pages");
  }
  EXPECT_LT(address_space_bytes(), before + (size_t{1} << 30));
}

TEST(GuardedWorkspaces, ScopesNest) {
  {
    const GuardedWorkspaces outer({GuardSide::kEnd, kGarbage, std::byte{1}});
    {
      const GuardedWorkspaces inner({GuardSide::kStart, kGarbage, std::byte{2}});
      EXPECT_EQ(GuardedWorkspaces::current().fill, std::byte{2});
    }
    EXPECT_EQ(GuardedWorkspaces::current().fill, std::byte{1});
  }
  EXPECT_FALSE(GuardedWorkspaces::current().enabled);
}

}  // namespace
}  // namespace tensan::internal
