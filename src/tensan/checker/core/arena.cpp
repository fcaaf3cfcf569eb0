#include "tensan/checker/core/arena.h"

#include "tensan/base/assert.h"
#include "tensan/base/memory.h"

namespace tensan::checker {

void* Arena::allocate(size_t size_bytes) {
  constexpr size_t kChunkBytes = 2 * kLargestBytes;
  TENSAN_DCHECK(size_bytes <= kLargestBytes);
  size_bytes = (size_bytes + kAlignmentBytes - 1) / kAlignmentBytes * kAlignmentBytes;
  for (Chunk* chunk = current_.load();;) {
    if (chunk != nullptr) {
      const size_t offset = kAlignmentBytes + chunk->used_bytes.fetch_add(size_bytes);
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
