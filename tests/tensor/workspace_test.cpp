#include "tensan/tensor/workspace.h"

#include <algorithm>
#include <complex>

#include "tensan/base/sanitizers/asan.h"
#include "tensan/tensor/probe.h"
#include "tensan/tensor/scratch.h"
#include "tests/support/errors.h"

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
  EXPECT_ERROR(layout.add<int>("ids", -1), "slice 'ids' has a negative length");
  EXPECT_ERROR(layout.add<int>("ids", INT64_MAX / 2),
               "the size of workspace slice 'ids' overflows");
  layout.add<char>("half", INT64_MAX / 2);
  EXPECT_ERROR(layout.add<char>("rest", INT64_MAX / 2), "overflows");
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

// Stands for a library that is not instrumented.
void store_unseen(int32_t* element) {
  internal::unpoison(element, sizeof *element);
  store(element);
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
