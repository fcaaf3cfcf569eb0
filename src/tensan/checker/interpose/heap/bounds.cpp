#include "tensan/checker/interpose/heap/bounds.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "tensan/base/memory.h"
#include "tensan/base/text/text.h"
#include "tensan/checker/core/elf.h"
#include "tensan/checker/interpose/heap/guard.h"
#include "tensan/checker/interpose/heap/quarantine.h"
#include "tensan/checker/interpose/heap/real_allocator.h"
#include "tensan/checker/interpose/heap/stale_records.h"
#include "tensan/checker/interpose/heap/variables.h"
#include "tensan/checker/interpose/runtime/sanitizers.h"
#include "tensan/checker/interpose/runtime/stacks.h"

namespace tensan::checker {
namespace {

using contracts::Room;

uint8_t shadow_byte(const void* address) {
  size_t scale = 0;
  size_t offset = 0;
  __asan_get_shadow_mapping(&scale, &offset);
  const uintptr_t shadow = (reinterpret_cast<uintptr_t>(address) >> scale) + offset;
  if (!internal::is_readable(shadow & ~uintptr_t{7})) return 0;
  return *reinterpret_cast<const uint8_t*>(shadow);  // NOLINT(*-int-to-ptr)
}

// Asking ASan takes up to 50 us. So addresses in its allocator's main range and globals are assumed
// to be known, and each thread caches the other answers by page.
bool is_known_to_asan(const void* address) {
  constexpr uintptr_t kAllocatorBegin = 0x500000000000;
  constexpr uintptr_t kAllocatorEnd = 0x640000000000;
  constinit thread_local std::array<uintptr_t, 32> answers =
      {};  // Twice the page, plus the answer.
  const auto number = reinterpret_cast<uintptr_t>(address);
  if ((number >= kAllocatorBegin && number < kAllocatorEnd) || Module(address)) return true;
  const uintptr_t page = number >> 12;
  uintptr_t& answer = answers[page % answers.size()];
  if (answer / 2 != page) {
    const std::string_view kind = __asan_locate_address(address, nullptr, 0, nullptr, nullptr);
    answer = (2 * page) + (kind == "heap" || kind == "stack" ? 1 : 0);
  }
  return answer % 2 == 1;
}

// Measures in steps, since ASan reads a whole range's shadow before it looks for the
// first bad byte.
[[gnu::noinline]] Room measure_with_asan(const void* address, int64_t wanted_bytes) {
  constexpr int64_t kStepBytes = int64_t{1} << 20;
  constexpr int64_t kMostBytes = int64_t{1} << 38;
  constexpr std::array<uint8_t, 3> kFreedOrOutOfScope = {0xfd, 0xf5, 0xf8};
  const auto* const start = static_cast<const char*>(address);
  for (int64_t done = 0; done < std::min(wanted_bytes, kMostBytes); done += kStepBytes) {
    const auto size = static_cast<size_t>(std::min(kStepBytes, wanted_bytes - done));
    const auto* const bad = static_cast<const char*>(__asan_region_is_poisoned(start + done, size));
    if (bad == nullptr) continue;
    const bool is_freed =
        bad == start && std::ranges::count(kFreedOrOutOfScope, shadow_byte(bad)) > 0;
    return {is_freed ? Room::State::kFreed : Room::State::kLive, bad - start};
  }
  if (!is_known_to_asan(address)) return {};
  // ASan maps its heap in multiples of this size. The last block of the last piece has no redzone.
  constexpr uintptr_t kPieceBytes = uintptr_t{1} << 16;
  const auto first = reinterpret_cast<uintptr_t>(address);
  const uintptr_t next_piece = (first | (kPieceBytes - 1)) + 1;
  const auto bytes_before = static_cast<int64_t>(next_piece - first);
  const bool is_cut = bytes_before < wanted_bytes && !internal::is_readable(next_piece);
  return {Room::State::kLive, is_cut ? bytes_before : wanted_bytes};
}

// With glibc's heap, an address just past a block also counts as that block's: what follows a block
// is always padding or a header, and never another block. `wanted_bytes` only says where to look
// first.
std::optional<Block> block_at(const void* address, int64_t wanted_bytes = 0) {
  if (const auto guarded = guarded_heap.nearest(address_of(address))) {
    const Block& block = guarded->block;
    const bool holds = address_of(address) >= block.start && address_of(address) <= block.end();
    return holds ? std::optional(block) : std::nullopt;
  }
  if (std::cmp_greater_equal(wanted_bytes, BlockMap::kSmallBytes)) {
    const std::optional<Block> large =
        heap_blocks.large_around(address_of(address), /*or_just_past=*/false);
    if (large && !large->is_freed &&
        std::cmp_greater_equal(large->end() - address_of(address), wanted_bytes))
      return large;
  }
  constinit static std::atomic<int> has_gaps{-1};
  if (has_gaps.load(std::memory_order_relaxed) < 0) has_gaps = uses_glibc_heap() ? 1 : 0;
  return heap_blocks.around(reinterpret_cast<uintptr_t>(address),
                            has_gaps.load(std::memory_order_relaxed) == 1);
}

std::string place_in(const void* address, uintptr_t start, size_t size_bytes,
                     std::string_view what) {
  const auto offset = static_cast<int64_t>(reinterpret_cast<uintptr_t>(address) - start);
  if (offset == 0) return fmt::format("\n  it is {} of {} bytes", what, size_bytes);
  return fmt::format("\n  it starts at byte {} of {} of {} bytes", offset, what, size_bytes);
}

Room measure_variable(uintptr_t address) {
  std::optional<size_t> bytes = bytes_left_in_frame(address);
  if (const auto global = bytes ? std::nullopt : global_around(address))
    bytes = global->start + global->size_bytes - address;
  return bytes ? Room{Room::State::kLive, static_cast<int64_t>(*bytes)} : Room{};
}

void describe_variable(const void* address, internal::Finding& finding) {
  if (const auto global = global_around(address_of(address))) {
    finding.message += place_in(address, global->start, global->size_bytes,
                                "the global variable " + internal::quote(global->name));
  } else if (address != nullptr) {
    finding.message += "\n  it is on the stack, and that many bytes reach the end of its frame";
  }
}

void describe_with_asan(const void* address, internal::Finding& finding) {
  std::array<char, 128> name = {};
  void* start = nullptr;
  size_t size_bytes = 0;
  const std::string_view kind =
      __asan_locate_address(address, name.data(), name.size(), &start, &size_bytes);
  if (start == nullptr) return;
  const std::string what =
      kind == "heap" ? "a heap block" : fmt::format("the {} variable '{}'", kind, name.data());
  finding.message += place_in(address, reinterpret_cast<uintptr_t>(start), size_bytes, what);
  if (kind != "heap") return;
  for (const auto& [label, get] : {std::pair("freed here", &__asan_get_free_stack),
                                   {"allocated here", &__asan_get_alloc_stack}}) {
    std::array<void*, StackTrace::kMaxFrames> frames;
    int thread = 0;
    const std::span found(frames.data(), get(address, frames.data(), frames.size(), &thread));
    // ASan's frames point inside the calls, so make them return addresses. Skip the first, which
    // is ASan's allocator.
    for (void*& frame : found) frame = static_cast<char*>(frame) + 1;
    if (found.size() > 1) finding.stacks.push_back(program_stack(label, found.subspan(1)));
  }
}

}  // namespace

[[gnu::noinline]] Room measure_room(const void* address, int64_t wanted_bytes, bool is_array) {
  if (has_asan()) return measure_with_asan(address, wanted_bytes);
  const std::optional<Block> block = block_at(address, wanted_bytes);
  if (!block) return is_array ? measure_variable(address_of(address)) : Room{};
  const auto bytes =
      static_cast<int64_t>(block->start + block->size_bytes - reinterpret_cast<uintptr_t>(address));
  if (guarded_heap.contains(block->start))
    return block->is_freed ? Room{Room::State::kFreed, 0} : Room{Room::State::kLive, bytes};
  // Trust a freed record if the allocator confirmed its size on the way into quarantine, or if no
  // record can be stale.
  if (block->is_freed)
    return knows_usable_sizes() || !records_may_be_stale() ? Room{Room::State::kFreed, 0} : Room{};
  return bytes >= wanted_bytes || is_overrun_proven(*block, reinterpret_cast<uintptr_t>(address),
                                                    static_cast<uint64_t>(wanted_bytes))
             ? Room{Room::State::kLive, bytes}
             : Room{};
}

void describe_memory(const void* address, internal::Finding& finding) {
  if (has_asan()) return describe_with_asan(address, finding);
  const std::optional<Block> block = block_at(address);
  if (!block) return describe_variable(address, finding);
  if (reinterpret_cast<uintptr_t>(address) != block->start) {
    finding.message += place_in(address, block->start, block->size_bytes, "a heap block");
  }
  if (block->is_freed) {
    const auto guarded = guarded_heap.nearest(block->start);
    append(finding.stacks,
           program_stacks("freed here",
                          guarded ? guarded->freed_at : Origin{where_freed(block->start)}));
  }
  append(finding.stacks, program_stacks("allocated here", block->allocated_at));
}

}  // namespace tensan::checker
