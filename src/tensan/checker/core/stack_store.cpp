#include "tensan/checker/core/stack_store.h"

#include <algorithm>

#include "tensan/base/assert.h"

namespace tensan::checker {

StackId StackStore::keep(std::span<void* const> frames) {
  TENSAN_DCHECK(frames.size() <= kMostFrames);
  if (stacks_.size() >= kCapacity / 4 * 3)
    frames = frames.first(std::min(frames.size(), kFramesWhenCrowded));
  uint64_t hash = frames.size();
  for (void* address : frames) hash = add_to_hash(hash, address_of(address));
  return stacks_.keep(hash, [&](std::span<void* const>& added) {
    auto* const copy =
        static_cast<void**>(addresses_.allocate(frames.size_bytes(), alignof(void*)));
    if (copy == nullptr) return;
    // Copy one frame at a time, through volatile, to avoid a call of memcpy. That may be a
    // sanitizer's interceptor, and this thread may already be inside the sanitizer.
    for (size_t i = 0; i < frames.size(); ++i) static_cast<void* volatile&>(copy[i]) = frames[i];
    added = {copy, frames.size()};
  });
}

std::span<void* const> StackStore::frames(StackId id) const {
  return id != 0 ? stacks_[id] : std::span<void* const>();
}

}  // namespace tensan::checker
