#include "tensan/checker/interpose/heap/allocator.h"

#include <malloc.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "tensan/checker/core/arena.h"
#include "tensan/checker/core/elf.h"
#include "tensan/checker/interpose/heap/quarantine.h"
#include "tensan/checker/interpose/runtime/sanitizers.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/checker/interpose/runtime/stacks.h"

namespace tensan::checker {
namespace {

constinit std::atomic<bool> tracks_fully{false};

// Guards against re-entry: another allocator may build one of these functions from the others, or
// call back into libc.
constinit thread_local bool is_in_allocator = false;

bool is_full() { return tracks_fully.load(std::memory_order_relaxed); }
std::optional<Block> record_of(void* pointer) {
  return pointer != nullptr && records_blocks() ? heap_blocks.starting_at(address_of(pointer))
                                                : std::nullopt;
}

// Without full tracking, keeps two frames: just enough to reach the caller of operator new.
StackId stack_from(const CallSite& site) {
  return keep_stack(site, is_full() ? StackStore::kMostFrames : 2);
}

template <class Allocate>
void* allocate(const CallSite& site, size_t size_bytes, const Allocate& next) {
  if (!records_blocks() || is_in_allocator) return next();
  is_in_allocator = true;
  void* block = next();
  if (block == nullptr && empty_quarantine()) block = next();
  if (block != nullptr)
    heap_blocks.record({address_of(block), size_bytes, stack_from(site), false});
  is_in_allocator = false;
  return block;
}

// Whether the block was shrunk without our seeing it, so that its record covers too much.
bool has_shrunk(const Block& block, void* pointer) {
  return knows_usable_sizes() && TENSAN_NEXT(malloc_usable_size)(pointer) < block.size_bytes;
}

// A double free is passed on to the allocator, so that it complains as it would have without us.
void deallocate(const CallSite& site, void* pointer) {
  const std::optional<Block> block = record_of(pointer);
  if (!block) return TENSAN_NEXT(free)(pointer);
  const bool is_nested = std::exchange(is_in_allocator, true);
  if (is_full() && !is_nested && !block->is_freed && !has_shrunk(*block, pointer)) {
    quarantine(*block, stack_from(site));
  } else {
    if (block->is_freed && !is_nested) empty_quarantine();
    if (!block->is_freed) heap_blocks.erase(*block);
    TENSAN_NEXT(free)(pointer);
  }
  is_in_allocator = is_nested;
}

// Whether realloc should move the block itself, which puts the old one in quarantine. The limits
// keep the total copying linear for a block that grows repeatedly.
bool is_worth_moving(size_t old_bytes, size_t new_bytes) {
  constexpr size_t kSmallBytes = size_t{32} << 10;
  constexpr size_t kLargeBytes = size_t{8} << 20;
  if (old_bytes > kLargeBytes || new_bytes <= old_bytes) return false;
  return old_bytes <= kSmallBytes || new_bytes >= old_bytes + (old_bytes / 16);
}

void* reallocate(const CallSite& site, void* pointer, size_t size_bytes) {
  const std::optional<Block> old = record_of(pointer);
  if (old && !old->is_freed && is_full() && !is_in_allocator && knows_usable_sizes()) {
    // The record may be stale, so only the allocator can say how much there is to copy.
    const size_t usable_bytes = TENSAN_NEXT(malloc_usable_size)(pointer);
    if (usable_bytes >= old->size_bytes && is_worth_moving(usable_bytes, size_bytes)) {
      void* const moved =
          allocate(site, size_bytes, [&] { return TENSAN_NEXT(malloc)(size_bytes); });
      if (moved != nullptr) {
        std::memcpy(moved, pointer, usable_bytes);
        deallocate(site, pointer);
        return moved;
      }
      // There may still be room to grow it in place.
    }
  }
  if (old && old->is_freed && !is_in_allocator) empty_quarantine();
  if (old && !old->is_freed) heap_blocks.erase(*old);
  if (size_bytes == 0 && pointer != nullptr) return TENSAN_NEXT(realloc)(pointer, 0);
  void* const block =
      allocate(site, size_bytes, [&] { return TENSAN_NEXT(realloc)(pointer, size_bytes); });
  if (block == nullptr && old && !old->is_freed) heap_blocks.record(*old);
  return block;
}

}  // namespace

void* allocate_block(const CallSite& site, size_t size_bytes, size_t alignment) {
  return allocate(site, size_bytes, [&] {
    return alignment == 0 ? TENSAN_NEXT(malloc)(size_bytes)
                          : TENSAN_NEXT(memalign)(alignment, size_bytes);
  });
}

bool free_if_recorded(const CallSite& site, void* block) {
  if (!record_of(block)) return false;
  deallocate(site, block);
  return true;
}

void track_heap_fully() { tracks_fully.store(true, std::memory_order_relaxed); }

void follow_sanitizer_heap() {
  if (!checks.blas || !has_sanitizer_heap() || has_asan() ||
      __sanitizer_install_malloc_and_free_hooks == nullptr)
    return;
  __sanitizer_install_malloc_and_free_hooks(
      [](const volatile void* start, size_t size_bytes) {
        heap_blocks.record({address_of(start), size_bytes, stack_from(TENSAN_CALL_SITE()), false});
      },
      [](const volatile void* start) {
        if (const std::optional<Block> block = heap_blocks.starting_at(address_of(start)))
          heap_blocks.erase(*block);
      });
}

bool records_blocks() { return checks.blas && !has_sanitizer_heap(); }

Module allocator_module() { return Module(reinterpret_cast<void*>(TENSAN_NEXT(free))); }

[[gnu::noinline]] bool uses_glibc_heap() {
  return !has_sanitizer_heap() && is_c_library(allocator_module());
}

bool knows_usable_sizes() {
  constinit static std::atomic<int> answer{-1};
  if (answer.load(std::memory_order_relaxed) < 0) [[unlikely]] {
    const auto* const function = reinterpret_cast<const void*>(TENSAN_NEXT(malloc_usable_size));
    answer = allocator_module().contains(function) ? 1 : 0;
  }
  return answer.load(std::memory_order_relaxed) == 1;
}

}  // namespace tensan::checker

using tensan::checker::allocate;

TENSAN_EXPORT void* malloc(size_t size) noexcept {
  return allocate(TENSAN_CALL_SITE(), size, [&] { return TENSAN_NEXT(malloc)(size); });
}

TENSAN_EXPORT void* calloc(size_t count, size_t size) noexcept {
  return allocate(TENSAN_CALL_SITE(), count * size,
                  [&] { return TENSAN_NEXT(calloc)(count, size); });
}

TENSAN_EXPORT void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return allocate(TENSAN_CALL_SITE(), size,
                  [&] { return TENSAN_NEXT(aligned_alloc)(alignment, size); });
}

TENSAN_EXPORT void* memalign(size_t alignment, size_t size) noexcept {
  return allocate(TENSAN_CALL_SITE(), size, [&] { return TENSAN_NEXT(memalign)(alignment, size); });
}

TENSAN_EXPORT void* valloc(size_t size) noexcept {
  return allocate(TENSAN_CALL_SITE(), size, [&] { return TENSAN_NEXT(valloc)(size); });
}

TENSAN_EXPORT int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  int status = 0;
  allocate(TENSAN_CALL_SITE(), size, [&] {
    status = TENSAN_NEXT(posix_memalign)(block, alignment, size);
    return status == 0 ? *block : nullptr;
  });
  return status;
}

TENSAN_EXPORT void* realloc(void* block, size_t size) noexcept {
  return tensan::checker::reallocate(TENSAN_CALL_SITE(), block, size);
}

// glibc's reallocarray calls realloc, which may be the program's own, so it is simply forwarded.
// Another allocator's does not, so we reallocate for it.
TENSAN_EXPORT void* reallocarray(void* block, size_t count, size_t size) noexcept {
  using namespace tensan::checker;
  size_t total = 0;
  if (__builtin_mul_overflow(count, size, &total) ||
      is_c_library(Module(reinterpret_cast<void*>(TENSAN_NEXT(reallocarray))))) {
    return TENSAN_NEXT(reallocarray)(block, count, size);
  }
  return reallocate(TENSAN_CALL_SITE(), block, total);
}

TENSAN_EXPORT void free(void* block) noexcept {
  tensan::checker::deallocate(TENSAN_CALL_SITE(), block);
}

// A program that asks for the usable size may use all of it, so the record grows to match.
TENSAN_EXPORT size_t malloc_usable_size(void* start) noexcept {
  using namespace tensan::checker;
  const size_t usable_bytes = TENSAN_NEXT(malloc_usable_size)(start);
  if (std::optional<Block> block = record_of(start); block && !block->is_freed) {
    heap_blocks.erase(*block);
    block->size_bytes = usable_bytes;
    heap_blocks.record(*block);
  }
  return usable_bytes;
}
