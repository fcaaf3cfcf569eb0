#include "tensan/checker/core/stack_store.h"

#include <bit>

#include "tensan/base/assert.h"
#include "tensan/base/random.h"
#include "tensan/checker/core/arena.h"

namespace tensan::checker {

StackStore::Entry& StackStore::entry(StackId id) const {
  return (*pages_[id / kEntriesInPage].load(kRelaxed))[id % kEntriesInPage];
}

StackId StackStore::add(std::atomic<StackId>& chain, uint64_t hash, std::span<void* const> frames) {
  if (count_.load(kRelaxed) >= kCapacity) return 0;
  const StackId id = count_.fetch_add(1) + 1;
  if (id > kCapacity || map_once(pages_[id / kEntriesInPage]) == nullptr) return 0;
  Entry& added = entry(id);
  added.hash = hash;
  // Copy one frame at a time, through volatile, to avoid a call of memcpy. That may be a
  // sanitizer's interceptor, and this thread may already be inside the sanitizer.
  for (void* frame : frames) static_cast<void* volatile&>(added.frames[added.size++]) = frame;
  added.next = chain.load();
  while (!chain.compare_exchange_weak(added.next, id)) {
  }
  return id;
}

// Stacks are compared by their 64-bit hashes alone, for speed: every malloc comes here.
StackId StackStore::keep(std::span<void* const> frames) {
  TENSAN_DCHECK(frames.size() <= kMostFrames);
  uint64_t hash = frames.size();
  for (void* address : frames) hash = internal::scramble(std::rotl(hash, 23) ^ address_of(address));
  std::atomic<StackId>& chain = chains_[(hash >> 40) % chains_.size()];
  for (StackId id = chain.load(std::memory_order_acquire); id != 0; id = entry(id).next) {
    if (entry(id).hash == hash) return id;
  }
  return add(chain, hash, frames);
}

std::span<void* const> StackStore::frames(StackId id) const {
  if (id == 0) return {};
  return std::span(entry(id).frames).first(entry(id).size);
}

}  // namespace tensan::checker
