#include "tensan/tensor/pool.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <vector>

#include "tensan/base/assert.h"
#include "tensan/base/sanitizers/asan.h"
#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/sync/fork.h"
#include "tensan/base/sys.h"
#include "tensan/diag/fail.h"
#include "tensan/tensor/probe.h"

namespace tensan::internal {
namespace {

constexpr size_t kMostCachedBytes = size_t{256} << 20;

// Four size classes to each doubling, so that at most a fifth of a block is wasted.
constexpr size_t kClassesPerDoubling = 4;
constexpr size_t kSmallestDoubling = 8;  // Steps are then multiples of the alignment.

struct SizeClass {
  size_t index;
  size_t capacity_bytes;
};

// The capacity is always greater than the size, so there is a poisoned byte behind every block.
SizeClass classify(size_t size_bytes) {
  const size_t size = std::max(size_bytes, size_t{1} << kSmallestDoubling);
  const auto doubling = static_cast<size_t>(63 - std::countl_zero(uint64_t{size}));
  const size_t step = (size_t{1} << doubling) / kClassesPerDoubling;
  return {.index = (doubling * kClassesPerDoubling) + ((size / step) % kClassesPerDoubling),
          .capacity_bytes = ((size / step) + 1) * step};
}

struct Cache {
  std::array<std::vector<std::byte*>, 64 * kClassesPerDoubling> blocks;
  size_t size_bytes = 0;
};

constinit Mutex cache_mutex(LockRank::kPool);
constinit Cache* cache TENSAN_GUARDED_BY(cache_mutex) =
    nullptr;  // Never freed: static tensors are released during exit.

void check_invariants() noexcept TENSAN_REQUIRES(cache_mutex) {
  if (!kChecked || cache == nullptr) return;
  size_t total_bytes = 0;
  for (size_t size = 0; size < kMostCachedBytes; size = classify(size).capacity_bytes) {
    const SizeClass size_class = classify(size);
    total_bytes += cache->blocks[size_class.index].size() * size_class.capacity_bytes;
  }
  TENSAN_DCHECK(total_bytes == cache->size_bytes && total_bytes <= kMostCachedBytes);
}

void unlock_cache_after_fork() {
  cache_mutex.assert_held();
  check_invariants();
  cache_mutex.unlock_after_fork();
}

const ForkRegistration kForkRegistration(LockRank::kPool,
                                         {.prepare = [] { cache_mutex.lock_for_fork(); },
                                          .parent = unlock_cache_after_fork,
                                          .child = unlock_cache_after_fork});

// A TSan audit bypasses the cache: TSan would see its lock, or a reused block, as a link
// between unrelated tasks.
std::byte* take_cached(SizeClass size_class) {
  if (TsanAudit::active()) return nullptr;
  const MutexLock lock(cache_mutex);
  if (cache == nullptr || cache->blocks[size_class.index].empty()) return nullptr;
  std::vector<std::byte*>& blocks = cache->blocks[size_class.index];
  std::byte* block = blocks.back();
  blocks.pop_back();
  TENSAN_DCHECK(cache->size_bytes >= size_class.capacity_bytes);
  cache->size_bytes -= size_class.capacity_bytes;
  return block;
}

void empty_cache_locked() noexcept TENSAN_REQUIRES(cache_mutex) {
  cache_mutex.assert_held();
  if (cache == nullptr) return;
  for (std::vector<std::byte*>& blocks : cache->blocks) {
    for (std::byte* block : blocks) std::free(block);
    blocks.clear();
  }
  cache->size_bytes = 0;
}

bool try_to_cache(std::byte* block, SizeClass size_class) noexcept {
  if (size_class.capacity_bytes > kMostCachedBytes || TsanAudit::active()) return false;
  const MutexLock lock(cache_mutex);
  try {
    if (cache == nullptr) cache = new Cache;
    // Empty a full cache, so that sizes that are no longer used cannot occupy it for ever.
    if (cache->size_bytes + size_class.capacity_bytes > kMostCachedBytes) empty_cache_locked();
    cache->blocks[size_class.index].push_back(block);
  } catch (const std::bad_alloc&) {
    check_invariants();
    return false;
  }
  cache->size_bytes += size_class.capacity_bytes;
  return true;
}

// Huge pages save most of a large block's page faults and TLB misses. The kernel is free to refuse.
void prefer_huge_pages(std::byte* block, size_t size_bytes) {
  constexpr size_t kHugePageBytes = size_t{2} << 20;
  if (size_bytes < 2 * kHugePageBytes) return;
  const size_t lead = kHugePageBytes - (reinterpret_cast<uintptr_t>(block) % kHugePageBytes);
  sys::madvise(block + lead, (size_bytes - lead) / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
}

std::byte* allocate_fresh(size_t capacity_bytes) {
  void* block = std::aligned_alloc(kAlignmentBytes, capacity_bytes);
  if (block == nullptr) {
    const MutexLock lock(cache_mutex);
    empty_cache_locked();
    block = std::aligned_alloc(kAlignmentBytes, capacity_bytes);
  }
  if (block == nullptr) fail("out of memory: cannot allocate {} bytes", capacity_bytes);
  prefer_huge_pages(static_cast<std::byte*>(block), capacity_bytes);
  poison(block, capacity_bytes);
  return static_cast<std::byte*>(block);
}

}  // namespace

void check_allocatable(size_t size_bytes) {
  if (size_bytes <= kMostCachedBytes) return;  // Not worth a system call.
  struct sysinfo machine = {};
  if (sysinfo(&machine) != 0) return;
  const uint64_t total_bytes = (uint64_t{machine.totalram} + machine.totalswap) * machine.mem_unit;
  if (size_bytes > total_bytes) {
    fail("out of memory: {} bytes are needed, and this machine has {}", size_bytes, total_bytes);
  }
}

std::byte* pool_allocate(size_t size_bytes) {
  check_allocatable(size_bytes);
  Probe* probe = Probe::current;
  // The probe counts pool blocks, not the heap calls behind them.
  const ProbeScope unseen(nullptr);
  if (probe != nullptr && !probe->allows_allocation()) {
    fail("out of memory: cannot allocate {} bytes", size_bytes);
  }
  const SizeClass size_class = classify(size_bytes);
  std::byte* block = take_cached(size_class);
  if (block == nullptr) block = allocate_fresh(size_class.capacity_bytes);
  unpoison(block, size_bytes);
  if (probe != nullptr) probe->note_allocation(block, size_bytes);
  return block;
}

void pool_release(std::byte* block, size_t size_bytes) noexcept {
  if (Probe::current != nullptr) --Probe::current->live_blocks;
  const ProbeScope unseen(nullptr);
  const SizeClass size_class = classify(size_bytes);
  poison(block, size_class.capacity_bytes);
  if (!try_to_cache(block, size_class)) std::free(block);
}

std::span<std::byte> allocate_pages(size_t size_bytes) {
  check_allocatable(size_bytes);
  const auto page_bytes = static_cast<size_t>(getpagesize());
  // Like a pooled block, the mapping has room past its end: poisoned for ASan, but readable by code
  // that reads ahead.
  const size_t capacity = (((size_bytes + kAlignmentBytes) / page_bytes) + 1) * page_bytes;
  void* pages =
      sys::mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) fail("out of memory: cannot map {} bytes", capacity);
  poison(pages, capacity);
  unpoison(pages, size_bytes);
  return {static_cast<std::byte*>(pages), capacity};
}

void release_pages(std::span<std::byte> pages) noexcept {
  unpoison(pages.data(), pages.size());
  sys::munmap(pages.data(), pages.size());
}

size_t pool_cached_bytes() {
  const MutexLock lock(cache_mutex);
  return cache != nullptr ? cache->size_bytes : 0;
}

}  // namespace tensan::internal
