#include "tensan/preload/heap/quarantine.h"

#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "tensan/preload/heap/allocator.h"
#include "tensan/preload/support/per_thread.h"

namespace tensan::preload {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20;

// glibc gives a block this large back to the kernel, so dropping its pages costs nothing more.
constexpr size_t kMappedBytes = 32 * kMebibyte;

void* pointer_to(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(*-int-to-ptr)
}

size_t cost_bytes(const Block& block) {
  return block.size_bytes < kMappedBytes ? block.size_bytes : 4 * kMebibyte;
}

void release(const Block& block) {
  erase_block(block);
  TENSAN_NEXT(free)(pointer_to(block.start));
}

// It always keeps the latest, whatever that costs.
template <size_t kMostBlocks, size_t kBudgetBytes>
class Queue {
 public:
  void push(const Block& block, StackId freed_at) {
    while (size_ == kMostBlocks || (size_ > 0 && used_bytes_ + cost_bytes(block) > kBudgetBytes))
      pop();
    entries_[(first_ + size_++) % kMostBlocks] = {block, freed_at};
    used_bytes_ += cost_bytes(block);
  }

  bool clear() {
    const bool had_any = size_ > 0;
    while (size_ > 0) pop();
    return had_any;
  }

  StackId find(uintptr_t start) const {
    for (size_t i = 0; i < size_; ++i) {
      const Entry& entry = entries_[(first_ + i) % kMostBlocks];
      if (entry.block.start == start) return entry.freed_at;
    }
    return 0;
  }

 private:
  struct Entry {
    Block block;
    StackId freed_at;
  };

  void pop() {
    const Block block = entries_[first_].block;
    first_ = (first_ + 1) % kMostBlocks;
    --size_;
    used_bytes_ -= cost_bytes(block);
    release(block);
  }

  std::array<Entry, kMostBlocks> entries_;
  size_t first_ = 0;
  size_t size_ = 0;
  size_t used_bytes_ = 0;
};

// Two, so that a stream of small blocks does not push the matrices out.
struct Queues {
  Queue<256, kMebibyte> small;
  Queue<32, 8 * kMebibyte> large;
};
using Quarantines = PerThread<Queues, Part::kQuarantine>;

void drop_pages(const Block& block) {
  constexpr uintptr_t kPageBytes = 4096;
  const uintptr_t first = (block.start + kPageBytes - 1) / kPageBytes * kPageBytes;
  const int saved_errno = errno;
  madvise(pointer_to(first), (block.start + block.size_bytes - first) / kPageBytes * kPageBytes,
          MADV_DONTNEED);
  errno = saved_errno;
}

}  // namespace

void quarantine(Block block, StackId freed_at) {
  constexpr size_t kLargeBytes = 32 << 10;
  Queues* const queues = Quarantines::own();
  if (queues == nullptr) return release(block);
  block.is_freed = true;
  record_block(block);
  if (block.size_bytes >= kMappedBytes && knows_usable_sizes()) drop_pages(block);
  block.size_bytes < kLargeBytes ? queues->small.push(block, freed_at)
                                 : queues->large.push(block, freed_at);
}

bool empty_quarantine() {
  Queues* const queues =
      own_thread_record != nullptr ? Quarantines::find(*own_thread_record) : nullptr;
  if (queues == nullptr) return false;
  const bool had_small = queues->small.clear();
  return queues->large.clear() || had_small;
}

StackId where_freed(uintptr_t start) {
  for (const ThreadRecord* record = first_thread_record(); record != nullptr;
       record = record->next) {
    const Queues* const queues = Quarantines::find(*record);
    if (queues == nullptr) continue;
    if (const StackId id = queues->small.find(start) | queues->large.find(start); id != 0)
      return id;
  }
  return 0;
}

}  // namespace tensan::preload
