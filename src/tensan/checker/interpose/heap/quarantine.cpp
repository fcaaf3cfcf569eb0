#include "tensan/checker/interpose/heap/quarantine.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>

#include "tensan/base/sys.h"
#include "tensan/checker/core/poison.h"
#include "tensan/checker/core/quarantine.h"
#include "tensan/checker/interpose/heap/freed_uses.h"
#include "tensan/checker/interpose/heap/real_allocator.h"
#include "tensan/checker/interpose/heap/reentry.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/checker/interpose/runtime/safe_report.h"
#include "tensan/checker/interpose/runtime/stacks.h"

namespace tensan::checker {
namespace {

using Quarantines = PerThread<Quarantine, Part::kQuarantine>;

// Only where the allocator would have written too. The program may have protected a block that has
// pages of its own.
bool gets_poison(const Block& block) {
  constexpr size_t kLeastMappedBytes = size_t{128} << 10;
  return calls_glibc_directly() && block.size_bytes >= Poison::kBytes &&
         block.size_bytes < kLeastMappedBytes && block.start % internal::page_bytes() != 0;
}

bool report_if_written(const Block& block) {
  return gets_poison(block) && !Poison(block.start).is_intact() &&
         report_write_after_free(block.start, where_freed(block.start));
}

StackId stack_of(void* caller) { return kept_stacks.keep({&caller, 1}); }

Quarantine* own_quarantine() {
  return own_thread_record != nullptr ? Quarantines::find(*own_thread_record) : nullptr;
}

void release(const Block& block) {
  heap_blocks.erase(block);
  TENSAN_NEXT(free)(pointer_to(block.start));
}

void check_and_release(const Block& block) {
  if (report_if_written(block)) halt_if_asked(internal::kUseAfterFree);
  release(block);
}

void drop_pages(const Block& block) {
  const uintptr_t page = internal::page_bytes();
  const uintptr_t first = (block.start + page - 1) / page * page;
  const int saved_errno = errno;
  internal::sys::madvise(pointer_to(first), (block.end() - first) / page * page, MADV_DONTNEED);
  errno = saved_errno;
}

}  // namespace

[[gnu::noinline]] void report_written(Recycler::Freed block) {
  if (report_write_after_free(block.start, stack_of(block.freed_at)))
    halt_if_asked(internal::kUseAfterFree);
}

[[gnu::noinline]] void release_recycled(Recycler::Freed block) {
  if (!Poison(block.start).is_intact()) report_written(block);
  release({block.start, 0, {}});
}

void quarantine(Block block, StackId freed_at) {
  Quarantine* const own = Quarantines::own();
  if (own == nullptr) return release(block);
  block.is_freed = true;
  heap_blocks.record(block);
  if (gets_poison(block)) Poison(block.start).write();
  if (block.size_bytes >= Quarantine::kHugeBytes && knows_usable_sizes()) drop_pages(block);
  own->add(block, freed_at, check_and_release);
  // By the time a block leaves, the cache has lost its record and the allocator's headers around
  // it.
  const Block next = own->next_out(block);
  heap_blocks.prefetch(next);
  __builtin_prefetch(pointer_to(next.start - sizeof(size_t)));
  __builtin_prefetch(pointer_to(next.end() + Canary::bytes_after(next.size_bytes)));
}

bool empty_quarantine() {
  Quarantine* const own = own_quarantine();
  Recycler* const recycler = Recyclers::own_if_used();
  const bool had_small = recycler != nullptr && recycler->clear(release_recycled);
  return (own != nullptr && own->clear(check_and_release)) || had_small;
}

// A thread that is inside the allocator may have its queues half changed.
bool report_writes_after_free() {
  bool counts = false;
  if (allocator_entered_at != 0) return counts;
  if (const Quarantine* const own = own_quarantine())
    own->for_each([&](const Block& block) { counts = report_if_written(block) || counts; });
  if (const Recycler* const recycler = Recyclers::own_if_used()) {
    recycler->for_each([&](Recycler::Freed block) {
      if (!Poison(block.start).is_intact())
        counts = report_write_after_free(block.start, stack_of(block.freed_at)) || counts;
    });
  }
  return counts;
}

StackId where_freed(uintptr_t start) {
  for (const ThreadRecord* record = all_threads.first(); record != nullptr; record = record->next) {
    const Quarantine* const each = Quarantines::find(*record);
    if (const StackId id = each != nullptr ? each->where_freed(start) : 0; id != 0) return id;
    const Recycler* const small = Recyclers::find(*record);
    if (void* const caller = small != nullptr ? small->where_freed(start) : nullptr)
      return stack_of(caller);
  }
  return 0;
}

}  // namespace tensan::checker
