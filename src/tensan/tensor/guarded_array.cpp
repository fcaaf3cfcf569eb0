#include "tensan/tensor/guarded_array.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include "tensan/base/memory.h"
#include "tensan/base/sanitizers/asan.h"
#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/sync/fork.h"
#include "tensan/base/sys.h"
#include "tensan/diag/fail.h"
#include "tensan/tensor/pool.h"

namespace tensan::internal {
namespace {

// The size of the guard on each side. It costs only address space, and is wide so that a wild index
// still lands in it.
constexpr size_t kGuardSpanBytes = size_t{16} << 20;

// Making a mapping takes several system calls, and a fault for each page. The audit runs each case
// many times with the same sizes, so the latest mappings are kept.
constexpr size_t kMostSpareMappings = 256;
constexpr size_t kMostSpareBytes = size_t{64} << 20;

// Lock this only inside HiddenFromTsan. Otherwise TSan would see the lock as synchronisation
// between a kernel's threads, and miss their races. So TSan cannot check that it is held, and
// assertions do.
constinit Mutex guarded_mutex(LockRank::kGuardedArrays);
constinit GuardedArray* first_guarded TENSAN_GUARDED_BY(guarded_mutex) = nullptr;
constinit std::array<std::span<std::byte>, kMostSpareMappings> spares
    TENSAN_GUARDED_BY(guarded_mutex) = {};  // Oldest first.
constinit size_t spare_mapping_count TENSAN_GUARDED_BY(guarded_mutex) = 0;
constinit size_t spare_bytes TENSAN_GUARDED_BY(guarded_mutex) = 0;
const ForkRegistration kGuardedForkRegistration = lock_across_fork<guarded_mutex>();

constinit std::atomic<GuardedWorkspaces::Settings> workspace_guarding{{{}, {}, {}, false}};

GuardedArray*& live_arrays_locked() TENSAN_REQUIRES(guarded_mutex) {
  guarded_mutex.assert_held();
  return first_guarded;
}

std::byte* page_of(const void* address) {
  return static_cast<std::byte*>(const_cast<void*>(address)) -
         (reinterpret_cast<uintptr_t>(address) % page_bytes());
}

std::span<std::byte> map_between_guards(size_t size_bytes) {
  check_allocatable(size_bytes);
  const size_t whole = size_bytes + (2 * kGuardSpanBytes);
  void* mapping = sys::mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping != MAP_FAILED) {
    std::byte* pages = static_cast<std::byte*>(mapping) + kGuardSpanBytes;
    if (sys::mprotect(pages, size_bytes, PROT_READ | PROT_WRITE) == 0) return {pages, size_bytes};
    sys::munmap(mapping, whole);
  }
  fail("out of memory: cannot map {} bytes between guard pages", size_bytes);
}

void unmap_with_guards(std::span<std::byte> pages) {
  unpoison(pages.data(), pages.size());
  sys::munmap(pages.data() - kGuardSpanBytes, pages.size() + (2 * kGuardSpanBytes));
}

std::span<std::byte> remove_spare_locked(size_t index) TENSAN_REQUIRES(guarded_mutex) {
  guarded_mutex.assert_held();
  const std::span<std::byte> pages = spares[index];
  std::shift_left(spares.data() + index, spares.data() + spare_mapping_count--, 1);
  spare_bytes -= pages.size();
  return pages;
}

// Returns an empty span if no spare mapping has that size.
std::span<std::byte> take_spare(size_t size_bytes) {
  const HiddenFromTsan hidden;
  const MutexLock lock(guarded_mutex);
  for (size_t i = spare_mapping_count; i > 0; --i) {
    if (spares[i - 1].size() != size_bytes) continue;
    tsan_acquire(spares[i - 1].data());
    return remove_spare_locked(i - 1);
  }
  return {};
}

void keep_spare_locked(std::span<std::byte> pages) TENSAN_REQUIRES(guarded_mutex) {
  if (pages.size() > kMostSpareBytes) return unmap_with_guards(pages);
  while (spare_mapping_count == spares.size() || spare_bytes + pages.size() > kMostSpareBytes)
    unmap_with_guards(remove_spare_locked(0));
  poison(pages.data(), pages.size());
  tsan_release(pages.data());
  spares[spare_mapping_count++] = pages;
  spare_bytes += pages.size();
}

}  // namespace

GuardedArray::GuardedArray(const NamedArray& array, const Placement& placement)
    : array_(array), garbage_(placement.garbage) {
  const size_t used = array.size_bytes() + placement.readable_bytes;
  const size_t lead = placement.guard_side == GuardSide::kNeither ? page_bytes() : 0;
  const size_t size =
      lead + ((std::max<size_t>(used, 1) + page_bytes() - 1) / page_bytes() * page_bytes());
  pages_ = take_spare(size);
  if (pages_.empty()) pages_ = map_between_guards(size);
  const size_t last_start = (size - used) / placement.alignment_bytes * placement.alignment_bytes;
  bytes_ = pages_.subspan(placement.guard_side == GuardSide::kEnd ? last_start : lead,
                          array.size_bytes());

  unpoison(pages_.data(), pages_.size());
  for (const std::span<std::byte> fence : {front_fence(), back_fence()}) {
    write_fence(fence, garbage_);
    poison(fence.data(), fence.size());
  }
  const HiddenFromTsan hidden;
  const MutexLock lock(guarded_mutex);
  next_live_ = std::exchange(live_arrays_locked(), this);
}

GuardedArray::~GuardedArray() {
  const HiddenFromTsan hidden;
  const MutexLock lock(guarded_mutex);
  GuardedArray** link = &live_arrays_locked();
  while (*link != this) link = &(*link)->next_live_;
  *link = next_live_;
  for (std::byte* page : open_guards_) sys::mprotect(page, page_bytes(), PROT_NONE);
  // Freed here, hidden from TSan, because it was filled while hidden too.
  open_guards_ = std::vector<std::byte*>();
  keep_spare_locked(pages_);
}

GuardedArray* GuardedArray::around(const void* address) {
  const auto* byte = static_cast<const std::byte*>(address);
  const HiddenFromTsan hidden;
  const MutexLock lock(guarded_mutex);
  for (GuardedArray* each = live_arrays_locked(); each != nullptr; each = each->next_live_) {
    const std::byte* start = each->pages_.data();
    if (byte >= start - kGuardSpanBytes && byte < start + each->pages_.size() + kGuardSpanBytes)
      return each;
  }
  return nullptr;
}

const std::byte* GuardedArray::damage() const {
  for (const std::span<std::byte> fence : {front_fence(), back_fence()}) {
    unpoison(fence.data(), fence.size());
    if (const std::byte* found = find_damage(fence, garbage_)) return found;
  }
  return nullptr;
}

Finding GuardedArray::overflow(const void* address, std::string_view verb, Stack stack) const {
  return array_.overflow(static_cast<const std::byte*>(address) - bytes_.data(), verb,
                         std::move(stack));
}

size_t GuardedArray::distance_bytes(const void* address) const {
  const ptrdiff_t offset = static_cast<const std::byte*>(address) - bytes_.data();
  return static_cast<size_t>(std::max({-offset, offset - std::ssize(bytes_), ptrdiff_t{0}}));
}

void GuardedArray::open_guard(const void* address, bool for_writing) {
  std::byte* page = page_of(address);
  const HiddenFromTsan hidden;
  const MutexLock lock(guarded_mutex);
  if (!is_open_locked(page)) {
    open_guards_.push_back(page);
    sys::mprotect(page, page_bytes(), PROT_READ | PROT_WRITE);
    std::memset(page, std::to_integer<int>(garbage_), page_bytes());
    if (!for_writing) sys::mprotect(page, page_bytes(), PROT_READ);
  } else if (for_writing) {
    sys::mprotect(page, page_bytes(), PROT_READ | PROT_WRITE);
  }
}

bool GuardedArray::is_guard_open(const void* address) const {
  const HiddenFromTsan hidden;
  const MutexLock lock(guarded_mutex);
  return is_open_locked(page_of(address));
}

bool GuardedArray::is_open_locked(const std::byte* page) const {
  guarded_mutex.assert_held();
  return std::ranges::count(open_guards_, page) > 0;
}

GuardedWorkspaces::GuardedWorkspaces(Settings settings)
    : previous_(workspace_guarding.exchange(settings, std::memory_order_relaxed)) {}

GuardedWorkspaces::~GuardedWorkspaces() {
  workspace_guarding.store(previous_, std::memory_order_relaxed);
}

GuardedWorkspaces::Settings GuardedWorkspaces::current() {
  return workspace_guarding.load(std::memory_order_relaxed);
}

}  // namespace tensan::internal
