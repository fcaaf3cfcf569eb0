#include "tensan/checker/core/arena.h"

#include "tensan/base/assert.h"
#include "tensan/base/memory.h"

namespace tensan::checker {

void* Arena::allocate(size_t size_bytes, size_t alignment) {
  constexpr size_t kChunkBytes = 2 * kLargestBytes;
  TENSAN_DCHECK(size_bytes <= kLargestBytes);
  const auto aligned = [&](size_t bytes) {
    return (bytes + alignment - 1) / alignment * alignment;
  };
  for (Chunk* chunk = current_.load();;) {
    if (chunk != nullptr) {
      size_t used = chunk->used_bytes.load();
      while (!chunk->used_bytes.compare_exchange_weak(used, aligned(used) + aligned(size_bytes))) {
      }
      const size_t offset = kAlignmentBytes + aligned(used);
      if (offset + size_bytes <= kChunkBytes) return reinterpret_cast<char*>(chunk) + offset;
    }
    auto* const fresh = static_cast<Chunk*>(internal::map_zeros(kChunkBytes));
    if (fresh == nullptr) return nullptr;
    if (current_.compare_exchange_strong(chunk, fresh)) {
      chunk = fresh;
    } else {
      internal::unmap(fresh, kChunkBytes);
    }
  }
}

}  // namespace tensan::checker
