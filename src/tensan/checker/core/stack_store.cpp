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
  return stacks_.keep(hash, [&](Frames& added) {
    // Copy one frame at a time, through volatile, to avoid a call of memcpy. That may be a
    // sanitizer's interceptor, and this thread may already be inside the sanitizer.
    for (size_t i = 0; i < frames.size(); ++i)
      static_cast<void* volatile&>(added.addresses[i]) = frames[i];
  });
}

std::span<void* const> StackStore::frames(StackId id) const {
  if (id == 0) return {};
  const auto& addresses = stacks_[id].addresses;
  return {addresses.begin(), std::ranges::find(addresses, nullptr)};
}

}  // namespace tensan::checker
