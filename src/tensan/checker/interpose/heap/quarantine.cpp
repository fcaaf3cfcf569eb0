#include "tensan/checker/interpose/heap/quarantine.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>

#include "tensan/base/sys.h"
#include "tensan/checker/core/quarantine.h"
#include "tensan/checker/interpose/heap/real_allocator.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/checker/interpose/runtime/stacks.h"

namespace tensan::checker {
namespace {

using Quarantines = PerThread<Quarantine, Part::kQuarantine>;

void release(const Block& block) {
  heap_blocks.erase(block);
  TENSAN_NEXT(free)(pointer_to(block.start));
}

void drop_pages(const Block& block) {
  const uintptr_t page = internal::page_bytes();
  const uintptr_t first = (block.start + page - 1) / page * page;
  const int saved_errno = errno;
  internal::sys::madvise(pointer_to(first), (block.end() - first) / page * page, MADV_DONTNEED);
  errno = saved_errno;
}

}  // namespace

[[gnu::noinline]] void release_recycled(uintptr_t start) { release({start, 0, {}}); }

void quarantine(Block block, StackId freed_at) {
  Quarantine* const own = Quarantines::own();
  if (own == nullptr) return release(block);
  block.is_freed = true;
  heap_blocks.record(block);
  if (block.size_bytes >= Quarantine::kHugeBytes && knows_usable_sizes()) drop_pages(block);
  own->add(block, freed_at, release);
  // By the time a block leaves, the cache has lost its record and the allocator's headers around
  // it.
  const Block next = own->next_out(block);
  heap_blocks.prefetch(next);
  __builtin_prefetch(pointer_to(next.start - sizeof(size_t)));
  __builtin_prefetch(pointer_to(next.end() + Canary::bytes_after(next.size_bytes)));
}

bool empty_quarantine() {
  Quarantine* const own =
      own_thread_record != nullptr ? Quarantines::find(*own_thread_record) : nullptr;
  Recycler* const recycler = Recyclers::own_if_used();
  const bool had_small = recycler != nullptr && recycler->clear(release_recycled);
  return (own != nullptr && own->clear(release)) || had_small;
}

StackId where_freed(uintptr_t start) {
  for (const ThreadRecord* record = all_threads.first(); record != nullptr; record = record->next) {
    const Quarantine* const each = Quarantines::find(*record);
    if (const StackId id = each != nullptr ? each->where_freed(start) : 0; id != 0) return id;
    const Recycler* const small = Recyclers::find(*record);
    if (void* const caller = small != nullptr ? small->where_freed(start) : nullptr)
      return kept_stacks.keep({&caller, 1});
  }
  return 0;
}

}  // namespace tensan::checker
