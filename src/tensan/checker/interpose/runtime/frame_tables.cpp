// Finds the unwind table's entry for an address, for the checker's own copy of libgcc.
//
// A libgcc that was built for a glibc before 2.35, as conda-forge's is, searches under the loader's
// lock. The checker unwinds inside malloc, so it would hang whenever another thread kept that lock,
// and in the child of a fork made at such a moment. The linker sends libgcc's searches here
// instead.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "tensan/base/system/find_object.h"

namespace tensan::checker {

// libgcc's dwarf_eh_bases. Only the last is used on x86-64 and aarch64.
struct FrameBases {
  const void* text;
  const void* data;
  const void* function;
};

namespace {

// The start of a module's .eh_frame_hdr, which is followed by `count` rows in order of address.
struct FrameIndex {
  std::array<uint8_t, 4> format;
  int32_t frames;
  uint32_t count;
};

// Both are distances from the FrameIndex.
struct FrameIndexRow {
  int32_t function;
  int32_t entry;
};

// The start of a frame description entry (FDE), in the encoding that compilers normally use.
struct FrameEntry {
  uint32_t length;
  uint32_t common_entry;
  int32_t function;  // The distance from this field.
  uint32_t function_bytes;
};

// Version 1, with the encodings that give the layouts above. Every common linker writes this.
constexpr std::array<uint8_t, 4> kUsualIndexFormat = {1, 0x1b, 0x03, 0x3b};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" const void* __real__Unwind_Find_FDE(void* pc, FrameBases* bases);

extern "C" const void* __wrap__Unwind_Find_FDE(void* pc, FrameBases* bases) {
  if (!internal::has_dl_find_object()) return __real__Unwind_Find_FDE(pc, bases);
  dl_find_object found;
  if (_dl_find_object(pc, &found) != 0 || found.dlfo_eh_frame == nullptr) return nullptr;
  const auto* const index = static_cast<const FrameIndex*>(found.dlfo_eh_frame);
  if (index->format != kUsualIndexFormat) return __real__Unwind_Find_FDE(pc, bases);

  const auto* const origin = static_cast<const char*>(found.dlfo_eh_frame);
  const ptrdiff_t distance = static_cast<const char*>(pc) - origin;
  const std::span rows(reinterpret_cast<const FrameIndexRow*>(index + 1), index->count);
  const auto next = std::ranges::upper_bound(rows, distance, {}, &FrameIndexRow::function);
  if (next == rows.begin()) return nullptr;
  const FrameIndexRow& row = *std::prev(next);

  FrameEntry entry;
  std::memcpy(&entry, origin + row.entry, sizeof entry);
  // The entry has the usual encoding if that gives the address that the index has. An entry with
  // 8-byte addresses could agree too, and then has 0 or -1 in the place of the size.
  const bool is_usual =
      row.entry + ptrdiff_t{offsetof(FrameEntry, function)} + entry.function == row.function &&
      entry.function_bytes != 0 && entry.function_bytes != UINT32_MAX;
  if (!is_usual) return __real__Unwind_Find_FDE(pc, bases);
  if (distance - row.function >= ptrdiff_t{entry.function_bytes}) return nullptr;
  *bases = {.text = nullptr, .data = nullptr, .function = origin + row.function};
  return origin + row.entry;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace tensan::checker
