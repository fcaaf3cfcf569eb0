// The checker's search of the unwind tables, against libgcc's.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstdint>
#include <utility>

#include "tensan/base/memory.h"
#include "tensan/base/system/find_object.h"

namespace tensan::checker {

struct FrameBases {
  const void* text;
  const void* data;
  const void* function;
};

namespace {
int searches_by_libgcc = 0;
}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" const void* _Unwind_Find_FDE(void* pc, FrameBases* bases);
extern "C" const void* __wrap__Unwind_Find_FDE(void* pc, FrameBases* bases);

// In the checker, the linker gives libgcc's search this name.
extern "C" const void* __real__Unwind_Find_FDE(void* /*pc*/, FrameBases* /*bases*/) {
  ++searches_by_libgcc;
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)

namespace {

class FrameTables : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(library_, nullptr);
    ASSERT_EQ(_dl_find_object(function(), &module_), 0);
    searches_by_libgcc = 0;
  }
  void TearDown() override { dlclose(library_); }

  void* function() const { return dlsym(library_, "function_000"); }

  // Changes a word of the library's tables for one search, and returns whether libgcc was asked.
  bool is_left_to_libgcc_with(const void* place, uint32_t word) const {
    const uintptr_t page = internal::address_of(place) & ~(internal::page_bytes() - 1);
    EXPECT_EQ(mprotect(internal::pointer_to<void>(page), 1, PROT_READ | PROT_WRITE | PROT_EXEC), 0);
    auto& changed = *static_cast<uint32_t*>(const_cast<void*>(place));
    const uint32_t original = std::exchange(changed, word);
    FrameBases bases = {};
    __wrap__Unwind_Find_FDE(function(), &bases);
    changed = original;
    return std::exchange(searches_by_libgcc, 0) == 1;
  }

  void* const library_ = dlopen(GNU_SYMBOLS, RTLD_NOW);
  dl_find_object module_ = {};
};

TEST_F(FrameTables, GiveLibgccsAnswerForEveryAddressWithoutAskingIt) {
  int covered = 0;
  for (char* pc = static_cast<char*>(module_.dlfo_map_start); pc != module_.dlfo_map_end; ++pc) {
    FrameBases expected = {};
    FrameBases found = {};
    const void* const entry = _Unwind_Find_FDE(pc, &expected);
    ASSERT_EQ(__wrap__Unwind_Find_FDE(pc, &found), entry);
    if (entry == nullptr) continue;
    ASSERT_EQ(found.function, expected.function);
    ++covered;
  }
  EXPECT_GT(covered, 64);

  FrameBases bases = {};
  EXPECT_EQ(__wrap__Unwind_Find_FDE(&bases, &bases), nullptr);
  EXPECT_EQ(searches_by_libgcc, 0);
}

TEST_F(FrameTables, LeaveOtherEncodingsToLibgcc) {
  FrameBases bases = {};
  const auto* const entry = static_cast<const uint32_t*>(_Unwind_Find_FDE(function(), &bases));
  ASSERT_NE(entry, nullptr);
  const uint32_t* const start = entry + 2;
  const uint32_t* const size = entry + 3;
  EXPECT_TRUE(is_left_to_libgcc_with(module_.dlfo_eh_frame, 0xffff1b01));  // It has no index.
  EXPECT_TRUE(is_left_to_libgcc_with(start, *start ^ 1));
  // The upper half of an 8-byte address.
  EXPECT_TRUE(is_left_to_libgcc_with(size, 0));
  EXPECT_TRUE(is_left_to_libgcc_with(size, UINT32_MAX));
  EXPECT_FALSE(is_left_to_libgcc_with(size, 1));
}

}  // namespace
}  // namespace tensan::checker
