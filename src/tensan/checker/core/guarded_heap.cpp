#include "tensan/checker/core/guarded_heap.h"

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "tensan/base/sys.h"

namespace tensan::checker {
namespace {

using internal::page_bytes;
namespace sys = internal::sys;

// MADV_GUARD_INSTALL and MADV_GUARD_REMOVE.
constexpr int kInstallMarkers = 102;
constexpr int kRemoveMarkers = 103;

constexpr size_t kLeastSlotPages = 4;

// Markers cost an entry in the page tables for each page, so larger slots use mprotect.
constexpr size_t kLargestMarkedSlotBytes = size_t{4} << 20;

// A freed slot is not used again until this many more of its size have been freed.
size_t reuse_delay(size_t slot_bytes) {
  return std::max<size_t>(8, (size_t{1} << 30) / slot_bytes);
}

void* map_closed(uintptr_t start, size_t size_bytes) {
  return sys::mmap(pointer_to(start), size_bytes, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (start != 0 ? MAP_FIXED : 0), -1,
                   0);
}

bool allow_access(uintptr_t start, size_t size_bytes) {
  return sys::mprotect(pointer_to(start), size_bytes, PROT_READ | PROT_WRITE) == 0;
}

uintptr_t page_below(uintptr_t address) { return address & ~(page_bytes() - 1); }
uintptr_t page_above(uintptr_t address) { return page_below(address + page_bytes() - 1); }

class SpinScope {
 public:
  explicit SpinScope(internal::OwnerLock& lock) : lock_(lock) {
    while (lock.try_claim() == internal::OwnerLock::Claim::kHeldByAnother) sched_yield();
  }
  SpinScope(const SpinScope&) = delete;
  SpinScope& operator=(const SpinScope&) = delete;
  ~SpinScope() { lock_.release(); }

 private:
  internal::OwnerLock& lock_;
};

}  // namespace

// Tries a marker out, since an emulator may accept the advice and ignore it.
GuardedHeap::Method GuardedHeap::best_method() {
  void* const page = internal::map_zeros(page_bytes());
  if (page == nullptr) return Method::kProtection;
  const bool works = sys::madvise(page, page_bytes(), kInstallMarkers) == 0 &&
                     !internal::is_readable(address_of(page));
  internal::unmap(page, page_bytes());
  return works ? Method::kMarkers : Method::kProtection;
}

void GuardedHeap::reserve(size_t most_bytes, Method method) {
  constexpr size_t kLargestZoneBytes = size_t{32} << 30;
  void* region = MAP_FAILED;
  for (zone_bytes_ = std::min(kLargestZoneBytes, std::bit_floor(most_bytes / kZones));
       (region = map_closed(0, kZones * zone_bytes_)) == MAP_FAILED; zone_bytes_ /= 2) {
    if (zone_bytes_ <= kLargestMarkedSlotBytes) return;
  }
  // A huge page would be split at once.
  sys::madvise(region, kZones * zone_bytes_, MADV_NOHUGEPAGE);
  for (size_t i = 0; i < kZones; ++i) {
    Zone& zone = zones_[i];
    zone.begin = address_of(region) + (i * zone_bytes_);
    zone.slot_bytes = kLeastSlotPages * page_bytes() << i;
    zone.uses_markers = method == Method::kMarkers && zone.slot_bytes <= kLargestMarkedSlotBytes;
  }
  begin_ = address_of(region);
  end_ = begin_ + (kZones * zone_bytes_);
}

GuardedHeap::Pages GuardedHeap::pages_of(const Block& block) {
  return {page_below(block.start), page_above(block.end()) - page_below(block.start)};
}

bool GuardedHeap::open(const Zone& zone, Pages pages) {
  if (pages.size_bytes == 0) return true;  // QEMU's mprotect would refuse that.
  if (zone.uses_markers &&
      sys::madvise(pointer_to(pages.begin), pages.size_bytes, kRemoveMarkers) != 0) {
    return false;
  }
  return (zone.uses_markers && !zone.was_refused_markers) ||
         allow_access(pages.begin, pages.size_bytes);
}

// The pages lose their contents. The kernel refuses markers in memory that the program has locked.
void GuardedHeap::close(Zone& zone, Pages pages) {
  if (pages.size_bytes == 0) return;
  void* const start = pointer_to(pages.begin);
  if (zone.uses_markers && sys::madvise(start, pages.size_bytes, kInstallMarkers) == 0) return;
  map_closed(pages.begin, pages.size_bytes);
  // The new pages are not locked, unless all future ones are. Markers let the mappings join again.
  if (!zone.uses_markers || (sys::madvise(start, pages.size_bytes, kInstallMarkers) == 0 &&
                             allow_access(pages.begin, pages.size_bytes))) {
    return;
  }
  zone.was_refused_markers = true;
}

bool GuardedHeap::prepare_next_slot(Zone& zone) const {
  const size_t needed_bytes = (zone.used + 1) * zone.slot_bytes;
  if (needed_bytes > zone_bytes_) return false;
  if (zone.slots == nullptr) {
    zone.slots =
        static_cast<Slot*>(internal::map_zeros(zone_bytes_ / zone.slot_bytes * sizeof(Slot)));
  }
  if (zone.uses_markers && needed_bytes > zone.prepared_bytes) {
    const uintptr_t start = zone.begin + zone.prepared_bytes;
    const size_t size_bytes = std::min(kLargestMarkedSlotBytes, zone_bytes_);
    if (sys::madvise(pointer_to(start), size_bytes, kInstallMarkers) != 0 ||
        !allow_access(start, size_bytes)) {
      return false;
    }
    zone.prepared_bytes += size_bytes;
  }
  return zone.slots != nullptr;
}

std::optional<size_t> GuardedHeap::take_slot(Zone& zone) {
  const SpinScope locked(lock_);
  if (zone.freed <= reuse_delay(zone.slot_bytes) && prepare_next_slot(zone)) return zone.used++;
  if (zone.freed == 0) return std::nullopt;
  --zone.freed;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return std::exchange(zone.oldest, zone.slots[zone.oldest].next_freed);
}

void GuardedHeap::queue_slot(Zone& zone, size_t index) {
  const SpinScope locked(lock_);
  (zone.freed == 0 ? zone.oldest : zone.slots[zone.newest].next_freed) =
      static_cast<uint32_t>(index);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  zone.newest = static_cast<uint32_t>(index);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  ++zone.freed;
}

uintptr_t GuardedHeap::allocate(size_t size_bytes, size_t alignment, Origin origin) {
  if (end_ == 0 || size_bytes > zone_bytes_ || alignment > zone_bytes_) return 0;
  const auto zone =
      std::ranges::lower_bound(zones_, 2 * (size_bytes + alignment), {}, &Zone::slot_bytes);
  if (zone == zones_.end() || (!zone->uses_markers && protected_blocks_ >= kMostProtectedBlocks))
    return 0;
  const std::optional<size_t> index = take_slot(*zone);
  if (!index) return 0;

  Slot& slot = zone->slots[*index];
  const uintptr_t slot_begin = zone->begin + (*index * zone->slot_bytes);
  if (slot.has_stray_pages.exchange(false)) close(*zone, {slot_begin, zone->slot_bytes});
  const Block block = {(slot_begin + (zone->slot_bytes / 2) - size_bytes) & ~(alignment - 1),
                       size_bytes, origin};
  if (!open(*zone, pages_of(block))) {
    queue_slot(*zone, *index);
    return 0;
  }
  slot.start = block.start;
  slot.size_bytes = size_bytes;
  slot.allocated_at = origin;
  slot.has_long_canary = false;
  canary_before(block).write();
  canary_after(block).write();
  slot.state = State::kLive;
  overhead_bytes_ += pages_of(block).size_bytes - size_bytes;
  if (!zone->uses_markers) ++protected_blocks_;
  return block.start;
}

bool GuardedHeap::free(const Block& block, Origin origin) {
  Zone& zone = zone_at(block.start);
  Slot& slot = *slot_at(block.start);
  if (State live = State::kLive; !slot.state.compare_exchange_strong(live, State::kFreed))
    return false;
  slot.freed_at = origin;
  // Only a block that starts on a page can have been given its own protection, which must not last.
  if (zone.uses_markers && block.start % page_bytes() == 0)
    allow_access(block.start, pages_of(block).size_bytes);
  close(zone, pages_of(block));
  overhead_bytes_ -= pages_of(block).size_bytes - block.size_bytes;
  if (!zone.uses_markers) --protected_blocks_;
  queue_slot(zone, static_cast<size_t>(&slot - zone.slots));
  return true;
}

GuardedHeap::Slot* GuardedHeap::slot_at(uintptr_t address) const {
  if (!contains(address)) return nullptr;
  const Zone& zone = zones_[(address - begin_) / zone_bytes_];
  const size_t index = (address - zone.begin) / zone.slot_bytes;
  return index < zone.used.load(std::memory_order_acquire) ? &zone.slots[index] : nullptr;
}

std::optional<GuardedHeap::Record> GuardedHeap::nearest(uintptr_t address) const {
  if (!contains(address)) return std::nullopt;
  const size_t slot_bytes = zones_[(address - begin_) / zone_bytes_].slot_bytes;
  const auto distance = [&](const Slot& slot) {
    const uintptr_t end = slot.start + slot.size_bytes;
    return address < slot.start ? slot.start - address : address - std::min(address, end);
  };
  const Slot* best = nullptr;
  for (const uintptr_t near : {address, address - slot_bytes, address + slot_bytes}) {
    const Slot* const slot = slot_at(near);
    if (slot == nullptr || slot->state == State::kUnused) continue;
    if (best == nullptr || distance(*slot) < distance(*best)) best = slot;
  }
  if (best == nullptr) return std::nullopt;
  return Record{best->block(), best->freed_at};
}

bool GuardedHeap::is_open(uintptr_t address) const {
  const Slot* const slot = slot_at(address);
  if (slot == nullptr || slot->state != State::kLive) return false;
  const Pages pages = pages_of(slot->block());
  return address >= pages.begin && address - pages.begin < pages.size_bytes;
}

Canary GuardedHeap::canary_before(const Block& block) {
  return {page_below(block.start), block.start - page_below(block.start)};
}

Canary GuardedHeap::canary_after(const Block& block) const {
  const size_t more_bytes = slot_at(block.start)->has_long_canary ? page_bytes() : 0;
  return {block.end(), page_above(block.end()) - block.end() + more_bytes};
}

// The lock keeps a slot that is freed meanwhile from being used again.
void GuardedHeap::close_stray_pages() {
  const SpinScope locked(lock_);
  for (Zone& zone : zones_) {
    for (size_t i = 0; i < zone.used.load(std::memory_order_acquire); ++i) {
      Slot& slot = zone.slots[i];
      if (slot.state != State::kLive || !slot.has_stray_pages.load(kRelaxed)) continue;
      slot.has_stray_pages = false;
      slot.has_long_canary = false;
      const Pages own = pages_of(slot.block());
      const uintptr_t begin = zone.begin + (i * zone.slot_bytes);
      const uintptr_t own_end = own.begin + own.size_bytes;
      close(zone, {begin, own.begin - begin});
      close(zone, {own_end, begin + zone.slot_bytes - own_end});
    }
  }
}

bool GuardedHeap::open_page_at(uintptr_t address, bool is_watched) {
  const Pages page = {page_below(address), page_bytes()};
  const SpinScope locked(lock_);
  if (internal::is_readable(page.begin)) return true;  // Another thread has opened it.
  if (!allow_access(page.begin, page.size_bytes) || !open(zone_at(address), page)) return false;
  Slot* const slot = slot_at(address);
  if (slot == nullptr) return true;
  slot->has_stray_pages = true;
  const Block block = slot->block();
  if (is_watched && slot->state == State::kLive && page.begin == page_above(block.end()) &&
      canary_after(block).is_intact()) {
    Canary(block.end(), page.begin + page.size_bytes - block.end()).write();
    slot->has_long_canary = true;
  }
  return true;
}

}  // namespace tensan::checker
