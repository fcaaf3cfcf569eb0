#include "tensan/checker/interpose/heap/allocator.h"

#include <malloc.h>

#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "tensan/checker/interpose/heap/double_free.h"
#include "tensan/checker/interpose/heap/guard.h"
#include "tensan/checker/interpose/heap/origins.h"
#include "tensan/checker/interpose/heap/overruns.h"
#include "tensan/checker/interpose/heap/quarantine.h"
#include "tensan/checker/interpose/heap/quick_paths.h"
#include "tensan/checker/interpose/heap/reentry.h"
#include "tensan/checker/interpose/heap/stale_records.h"
#include "tensan/checker/interpose/runtime/safe_report.h"

namespace tensan::checker {
namespace {

// An alignment that is not valid, and so is left to the allocator to refuse or to round.
constexpr size_t kOddAlignment = SIZE_MAX;
constexpr size_t kLargestPaddedBytes = size_t{1} << 43;

constinit std::atomic<bool> tracks_fully{false};

bool is_full() { return tracks_fully.load(kRelaxed); }

std::optional<Block> record_of(void* pointer) {
  if (pointer == nullptr || !records_blocks()) return std::nullopt;
  const uintptr_t start = address_of(pointer);
  return Recyclers::own_if_used() != nullptr && seems_large(start)
             ? heap_blocks.likely_large_starting_at(start)
             : heap_blocks.starting_at(start);
}

// Where only BLAS calls are checked, and none can come yet, a short stack is enough.
Origin origin_of(const CallSite& site, size_t size_bytes) {
  if (has_sanitizer_heap())
    return {keep_stack_slowly(site, is_full() ? StackStore::kMostFrames : kLeastFrames)};
  return checks.heap != HeapMode::kOff || is_full() ? origin_for_block(site, size_bytes)
                                                    : Origin{keep_stack(site, kLeastFrames)};
}

// For a function that malloc or free jumps to. A sanitizer's allocator follows frame pointers, and
// would otherwise skip the program's own frame.
[[gnu::always_inline]] inline void keep_frame_pointer() {
  asm("" : : "r"(__builtin_frame_address(0)));
}

// `next(size_bytes)` calls the real allocator.
template <class Allocate>
void* allocate_unguarded(size_t size_bytes, Origin origin, const Allocate& next) {
  const bool is_padded = alters_blocks.load(kRelaxed) && size_bytes < kLargestPaddedBytes;
  void* start = is_padded ? next(size_bytes + Canary::bytes_after(size_bytes)) : nullptr;
  const bool has_canary = start != nullptr;
  if (start == nullptr) start = next(size_bytes);
  if (start == nullptr && empty_quarantine()) start = next(size_bytes);
  if (start == nullptr) return nullptr;
  const Block block = {address_of(start), size_bytes, origin, /*is_freed=*/false, has_canary};
  block.canary().write();
  heap_blocks.record(block);
  return start;
}

template <class Allocate>
void* allocate_inside(const CallSite& site, size_t size_bytes, size_t alignment,
                      const Allocate& next) {
  if (!records_blocks()) return next(size_bytes);
  const Origin origin = origin_of(site, size_bytes);
  if (checks.heap == HeapMode::kGuard && alignment != kOddAlignment) {
    if (void* const block = allocate_guarded(size_bytes, alignment, origin)) return block;
  }
  return allocate_unguarded(size_bytes, origin, next);
}

template <class Allocate>
[[gnu::noinline]] void* allocate_slowly(size_t size_bytes, size_t alignment, void* return_address,
                                        uintptr_t stack_pointer, uintptr_t frame_pointer,
                                        Allocate next) noexcept {
  keep_frame_pointer();
  const CallSite site = {return_address, stack_pointer, frame_pointer};
  if (has_sanitizer_heap() || is_nested(site)) return next(size_bytes);
  const InAllocator inside(site);
  return allocate_inside(site, size_bytes, alignment, next);
}

// `alignment` is 0 for malloc's own.
template <class Allocate>
[[gnu::always_inline]] inline void* allocate(const CallSite& site, size_t size_bytes,
                                             size_t alignment, const Allocate& next) {
  if (const auto block = take_recycled(site, size_bytes, alignment); block.start != 0) [[likely]]
    return reuse(site, block, size_bytes);
  return allocate_slowly(size_bytes, alignment, site.return_address, site.stack_pointer,
                         site.frame_pointer, next);
}

size_t checked_alignment(size_t alignment) {
  return std::has_single_bit(alignment) ? alignment : kOddAlignment;
}

void* next_malloc(size_t size_bytes) { return TENSAN_NEXT(malloc)(size_bytes); }

// `pass_on` gives the block to the allocator.
template <class PassOn>
void free_again(const CallSite& site, const Block& block, const PassOn& pass_on) {
  const DoubleFree fault = {block, {where_freed(block.start)}, site};
  empty_quarantine();
  double_free_under_way = knows_usable_sizes() || !records_may_be_stale() ? &fault : nullptr;
  pass_on();
  if (std::exchange(double_free_under_way, nullptr) != nullptr && report_double_free(fault))
    halt_if_asked(internal::kUseAfterFree);
}

// Whether the block was shrunk without our seeing it, so that its record covers too much.
bool has_shrunk(const Block& block) {
  return knows_usable_sizes() &&
         TENSAN_NEXT(malloc_usable_size)(pointer_to(block.start)) < block.size_bytes;
}

// Frees a live block that has been checked.
void dispose(const CallSite& site, const Block& block) {
  if (guarded_heap.contains(block.start)) return free_guarded(block, site);
  if (is_full() && checks.heap != HeapMode::kOff && !OwnWork::is_under_way() && !has_shrunk(block))
    return quarantine(block, keep_stack(site, frames_for_large_block(site)));
  heap_blocks.erase(block);
  TENSAN_NEXT(free)(pointer_to(block.start));
}

// Only the record is kept right: the thread's own state may be half changed.
void free_nested(void* pointer) {
  if (guarded_heap.contains(address_of(pointer))) return;
  if (const std::optional<Block> block = record_of(pointer); block && !block->is_freed)
    heap_blocks.erase(*block);
  TENSAN_NEXT(free)(pointer);
}

[[gnu::noinline]] void deallocate_slowly(void* pointer, void* return_address,
                                         uintptr_t stack_pointer,
                                         uintptr_t frame_pointer) noexcept {
  keep_frame_pointer();
  const CallSite site = {return_address, stack_pointer, frame_pointer};
  if (pointer == nullptr || has_sanitizer_heap()) return TENSAN_NEXT(free)(pointer);
  if (is_nested(site)) return free_nested(pointer);
  const uintptr_t start = address_of(pointer);
  if (Recyclers::own_if_used() == nullptr && checks.heap == HeapMode::kCanary &&
      alters_blocks.load(kRelaxed) && calls_glibc_directly()) {
    {
      const InAllocator inside(site);
      Recyclers::own();
    }
    if (recycle(site, start)) return;
  }
  const InAllocator inside(site);
  const bool is_guarded = guarded_heap.contains(start);
  const std::optional<Block> block =
      is_guarded ? owned_guarded_block(start, site) : record_of(pointer);
  if (!block) return is_guarded ? void() : TENSAN_NEXT(free)(pointer);
  if (block->is_freed) return free_again(site, *block, [&] { TENSAN_NEXT(free)(pointer); });
  if (block->has_canary && !check_block(*block, Occasion::kFree, site))
    return heap_blocks.erase(*block);
  dispose(site, *block);
}

[[gnu::always_inline]] inline void deallocate(const CallSite& site, void* pointer) {
  if (!recycle(site, address_of(pointer)))
    deallocate_slowly(pointer, site.return_address, site.stack_pointer, site.frame_pointer);
}

// Whether realloc should move the block itself, which puts the old one in quarantine. The limits
// keep the total copying linear for a block that grows repeatedly.
bool is_worth_moving(size_t old_bytes, size_t new_bytes) {
  constexpr size_t kSmallBytes = size_t{32} << 10;
  constexpr size_t kLargeBytes = size_t{8} << 20;
  if (old_bytes > kLargeBytes || new_bytes <= old_bytes) return false;
  return old_bytes <= kSmallBytes || new_bytes >= old_bytes + (old_bytes / 16);
}

// A large guarded block that changes only a little moves to the real allocator, for the same
// reason.
void* move_guarded(const CallSite& site, const Block& old, size_t size_bytes) {
  constexpr size_t kAlwaysGuardedBytes = size_t{256} << 10;
  const size_t kept_bytes = std::min(old.size_bytes, size_bytes);
  const size_t change_bytes = std::max(old.size_bytes, size_bytes) - kept_bytes;
  const bool stays_guarded = kept_bytes <= kAlwaysGuardedBytes || change_bytes >= kept_bytes / 16;
  if (!stays_guarded) count_unguarded_block();
  void* const moved =
      stays_guarded ? allocate_inside(site, size_bytes, 0, next_malloc)
                    : allocate_unguarded(size_bytes, origin_of(site, size_bytes), next_malloc);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, pointer_to(old.start), kept_bytes);
  free_guarded(old, site);
  return moved;
}

// Copies a block into a new one. The old one is not freed.
void* copy_block(const CallSite& site, void* pointer, size_t old_bytes, size_t new_bytes) {
  void* const copy = allocate_inside(site, new_bytes, 0, next_malloc);
  return copy != nullptr ? std::memcpy(copy, pointer, std::min(old_bytes, new_bytes)) : nullptr;
}

void* resize(const CallSite& site, void* pointer, const std::optional<Block>& old,
             size_t size_bytes) {
  if (old && (is_full() || checks.heap == HeapMode::kGuard) && checks.heap != HeapMode::kOff &&
      knows_usable_sizes() && is_worth_moving(old->size_bytes, size_bytes)) {
    // The record may be stale, so only the allocator can say how much there is to copy.
    const size_t usable_bytes = TENSAN_NEXT(malloc_usable_size)(pointer);
    void* const moved = usable_bytes >= old->size_bytes
                            ? copy_block(site, pointer, usable_bytes, size_bytes)
                            : nullptr;
    if (moved != nullptr) {
      dispose(site, *old);
      return moved;
    }
    // There may still be room to grow it in place.
  }
  if (old) heap_blocks.erase(*old);
  count_unguarded_block();
  void* const block =
      allocate_unguarded(size_bytes, origin_of(site, size_bytes),
                         [&](size_t bytes) { return TENSAN_NEXT(realloc)(pointer, bytes); });
  if (block == nullptr && old) heap_blocks.record(*old);
  return block;
}

void* reallocate_nested(void* pointer, size_t size_bytes) {
  if (const auto guarded = guarded_heap.nearest(address_of(pointer))) {
    void* const copy = next_malloc(size_bytes);
    const size_t kept_bytes = std::min(guarded->block.size_bytes, size_bytes);
    return copy != nullptr ? std::memcpy(copy, pointer, kept_bytes) : nullptr;
  }
  if (const std::optional<Block> old = record_of(pointer); old && !old->is_freed)
    heap_blocks.erase(*old);
  return TENSAN_NEXT(realloc)(pointer, size_bytes);
}

void* reallocate(const CallSite& site, void* pointer, size_t size_bytes) {
  const auto next = [&](size_t bytes) { return TENSAN_NEXT(realloc)(pointer, bytes); };
  if (pointer == nullptr) return allocate(site, size_bytes, 0, next);
  if (has_sanitizer_heap() || is_nested(site)) return reallocate_nested(pointer, size_bytes);
  const InAllocator inside(site);
  if (!records_blocks()) return next(size_bytes);

  if (guarded_heap.contains(address_of(pointer))) {
    const std::optional<Block> old = owned_guarded_block(address_of(pointer), site);
    if (!old) return allocate_inside(site, size_bytes, 0, next_malloc);
    check_block(*old, Occasion::kRealloc, site);
    if (size_bytes > 0) return move_guarded(site, *old, size_bytes);
    free_guarded(*old, site);
    return nullptr;
  }

  const std::optional<Block> old = record_of(pointer);
  if (old && old->is_freed) {
    void* block = nullptr;
    free_again(site, *old, [&] { block = next(size_bytes); });
    return block;
  }
  if (old && old->has_canary && !check_block(*old, Occasion::kRealloc, site)) {
    heap_blocks.erase(*old);
    return copy_block(site, pointer, old->size_bytes, size_bytes);
  }
  if (size_bytes > 0) return resize(site, pointer, old, size_bytes);
  if (old) heap_blocks.erase(*old);
  return next(0);
}

// A program that asks for the usable size may use all of it. So a block with a canary has no more
// than was asked for, and the record of any other grows to match.
size_t usable_size(void* pointer) {
  if (const auto guarded = guarded_heap.nearest(address_of(pointer)))
    return guarded->block.size_bytes;
  const size_t usable_bytes = TENSAN_NEXT(malloc_usable_size)(pointer);
  const std::optional<Block> block = record_of(pointer);
  if (!block || block->is_freed) return usable_bytes;
  if (block->has_canary && is_record_current(*block, usable_bytes)) return block->size_bytes;
  heap_blocks.erase(*block);
  heap_blocks.record({block->start, usable_bytes, block->allocated_at});
  return usable_bytes;
}

}  // namespace

void start_heap_checks() {
  constinit static std::atomic<bool> has_started{false};
  if (has_started.exchange(true)) return;
  start_session();
  const bool has_own_malloc = Module(_r_debug.r_map->l_ld).find("malloc") != nullptr;
  if (!has_asan() && (has_sanitizer_heap() || has_own_malloc)) note_unwatched_heap();
  alters_blocks = checks.heap != HeapMode::kOff && !has_sanitizer_heap();
}

void* allocate_block(const CallSite& site, size_t size_bytes, size_t alignment) {
  return allocate(site, size_bytes, alignment, [&](size_t bytes) {
    return alignment == 0 ? next_malloc(bytes) : TENSAN_NEXT(memalign)(alignment, bytes);
  });
}

bool free_if_recorded(const CallSite& site, void* block) {
  if (!guarded_heap.contains(address_of(block)) && !record_of(block)) return false;
  deallocate(site, block);
  return true;
}

void track_heap_fully() { tracks_fully.store(true, kRelaxed); }

void follow_sanitizer_heap() {
  if (!checks.blas || !has_sanitizer_heap() || has_asan() ||
      __sanitizer_install_malloc_and_free_hooks == nullptr)
    return;
  __sanitizer_install_malloc_and_free_hooks(
      [](const volatile void* start, size_t size_bytes) {
        heap_blocks.record(
            {address_of(start), size_bytes, origin_of(TENSAN_CALL_SITE(), size_bytes)});
      },
      [](const volatile void* start) {
        if (const std::optional<Block> block = heap_blocks.starting_at(address_of(start)))
          heap_blocks.erase(*block);
      });
}

}  // namespace tensan::checker

using namespace tensan::checker;

TENSAN_EXPORT void* malloc(size_t size) noexcept {
  return allocate(TENSAN_CALL_SITE(), size, 0, [](size_t bytes) { return next_malloc(bytes); });
}

TENSAN_EXPORT void* calloc(size_t count, size_t size) noexcept {
  size_t total = 0;
  if (__builtin_mul_overflow(count, size, &total)) return TENSAN_NEXT(calloc)(count, size);
  const CallSite site = TENSAN_CALL_SITE();
  if (const auto block = take_recycled(site, total, 0); block.start != 0)
    return std::memset(reuse(site, block, total), 0, total);
  return allocate_slowly(
      total, 0, site.return_address, site.stack_pointer, site.frame_pointer, [=](size_t bytes) {
        return bytes == total ? TENSAN_NEXT(calloc)(count, size) : TENSAN_NEXT(calloc)(1, bytes);
      });
}

TENSAN_EXPORT void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return allocate(TENSAN_CALL_SITE(), size, checked_alignment(alignment),
                  [=](size_t bytes) { return TENSAN_NEXT(aligned_alloc)(alignment, bytes); });
}

TENSAN_EXPORT void* memalign(size_t alignment, size_t size) noexcept {
  return allocate(TENSAN_CALL_SITE(), size, checked_alignment(alignment),
                  [=](size_t bytes) { return TENSAN_NEXT(memalign)(alignment, bytes); });
}

TENSAN_EXPORT void* valloc(size_t size) noexcept {
  return allocate(TENSAN_CALL_SITE(), size, tensan::internal::page_bytes(),
                  [](size_t bytes) { return TENSAN_NEXT(valloc)(bytes); });
}

TENSAN_EXPORT int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  int status = 0;
  void* const start =
      allocate(TENSAN_CALL_SITE(), size,
               alignment < sizeof(void*) ? kOddAlignment : checked_alignment(alignment),
               [alignment, &status](size_t bytes) {
                 void* given = nullptr;
                 status = TENSAN_NEXT(posix_memalign)(&given, alignment, bytes);
                 return given;
               });
  if (status == 0) *block = start;
  return status;
}

TENSAN_EXPORT void* realloc(void* block, size_t size) noexcept {
  return reallocate(TENSAN_CALL_SITE(), block, size);
}

// glibc's reallocarray calls realloc, which may be the program's own, so it is simply forwarded.
// Another allocator's does not, so we reallocate for it.
TENSAN_EXPORT void* reallocarray(void* block, size_t count, size_t size) noexcept {
  size_t total = 0;
  if (__builtin_mul_overflow(count, size, &total) ||
      is_c_library(Module(reinterpret_cast<void*>(TENSAN_NEXT(reallocarray))))) {
    return TENSAN_NEXT(reallocarray)(block, count, size);
  }
  return reallocate(TENSAN_CALL_SITE(), block, total);
}

TENSAN_EXPORT void free(void* block) noexcept { deallocate(TENSAN_CALL_SITE(), block); }

TENSAN_EXPORT size_t malloc_usable_size(void* block) noexcept { return usable_size(block); }
