// The quick paths of malloc and free, which pass small blocks through the thread's Recycler.
//
// They make no call, unless it is their last step. For that, the functions that they go on to take
// a CallSite in pieces, which fit in registers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "tensan/checker/core/glibc_chunk.h"
#include "tensan/checker/core/poison.h"
#include "tensan/checker/interpose/heap/origins.h"
#include "tensan/checker/interpose/heap/quarantine.h"
#include "tensan/checker/interpose/heap/real_allocator.h"
#include "tensan/checker/interpose/heap/reentry.h"

namespace tensan::checker {

// Only for a thread with a Recycler, whose blocks are known to be glibc's.
inline size_t chunk_bytes_of(uintptr_t start) {
  return pointer_to<const ChunkHeader>(start)[-1].size_bytes();
}

// Going by the header, which glibc is about to read anyway, saves a cache miss on the small blocks'
// table.
inline bool seems_large(uintptr_t start) {
  return chunk_bytes_of(start) >= 2 * BlockMap::kSmallBytes;
}

// The checker's own blocks go straight to the allocator. Otherwise making a report could push out
// the freed block that it is about.
inline bool may_recycle() { return allocator_entered_at == 0 && !OwnWork::is_under_way(); }

[[gnu::always_inline]] inline void* hand_out(uintptr_t start, size_t size_bytes, Origin origin) {
  Canary(start + size_bytes, Canary::bytes_after(size_bytes)).write_short();
  heap_blocks.cell_of(start).write(
      {start, size_bytes, origin, /*is_freed=*/false, /*has_canary=*/true});
  leave_allocator();
  return pointer_to(start);
}

[[gnu::noinline]] inline void* hand_out_slowly(Recycler::Freed block, size_t size_bytes,
                                               void* return_address, uintptr_t stack_pointer,
                                               uintptr_t frame_pointer) noexcept {
  if (!Poison(block.start).is_intact()) [[unlikely]]
    report_written(block);
  return hand_out(block.start, size_bytes,
                  origin_for_block({return_address, stack_pointer, frame_pointer}, size_bytes));
}

// The quick path of malloc. If this gives a block, the thread is in the allocator until reuse().
[[gnu::always_inline]] inline Recycler::Freed take_recycled(const CallSite& site, size_t size_bytes,
                                                            size_t alignment) {
  if (size_bytes >= BlockMap::kSmallBytes || alignment > Recycler::kMostAlignment) return {};
  Recycler* const recycler = Recyclers::own_if_used();
  if (recycler == nullptr || !may_recycle()) [[unlikely]]
    return {};
  enter_allocator(site);
  const Recycler::Freed block = recycler->take(size_bytes, alignment);
  if (block.start == 0) leave_allocator();
  return block;
}

[[gnu::always_inline]] inline void* reuse(const CallSite& site, Recycler::Freed block,
                                          size_t size_bytes) {
  if (const StackId stack = known_native_stack(site); stack != 0 && Poison(block.start).is_intact())
      [[likely]]
    return hand_out(block.start, size_bytes, {stack});
  return hand_out_slowly(block, size_bytes, site.return_address, site.stack_pointer,
                         site.frame_pointer);
}

[[gnu::noinline]] inline void release_and_leave(Recycler::Freed block) noexcept {
  release_recycled(block);
  leave_allocator();
}

// The quick path of free. Returns false if the block needs the slow one.
[[gnu::always_inline]] inline bool recycle(const CallSite& site, uintptr_t start) {
  constexpr size_t kMostSpareBytes = 63;
  Recycler* const recycler = Recyclers::own_if_used();
  if (start == 0 || recycler == nullptr || !may_recycle()) [[unlikely]]
    return false;
  BlockMap::Cell* const cell = heap_blocks.find_cell(start);
  if (cell == nullptr || seems_large(start)) [[unlikely]]
    return false;
  const std::optional<size_t> size_bytes = cell->size_if_live_with_canary(start);
  if (!size_bytes) [[unlikely]]
    return false;
  // The chunk must be big enough even if the record is stale.
  const Canary canary(start + *size_bytes, Canary::bytes_after(*size_bytes));
  const size_t used_bytes = sizeof(size_t) + *size_bytes + canary.size_bytes();
  if (chunk_bytes_of(start) - used_bytes > kMostSpareBytes || !canary.is_short_intact())
      [[unlikely]]
    return false;
  enter_allocator(site);
  cell->mark_freed();
  Poison(start).write();
  const Recycler::Freed oldest = recycler->add(start, *size_bytes, site.return_address);
  if (oldest.start == 0) [[likely]] {
    leave_allocator();
  } else {
    release_and_leave(oldest);
  }
  return true;
}

}  // namespace tensan::checker
