// The memory behind tensors and workspaces. Freed blocks are kept for reuse, which would blind
// ASan; so every byte that is not handed out is poisoned, whether free or merely rounded up.
#pragma once

#include <cstddef>
#include <span>

namespace tensan::internal {

inline constexpr size_t kAlignmentBytes = 64;

// Aligned to kAlignmentBytes, and never null. Throws Error if the memory cannot be allocated.
std::byte* pool_allocate(size_t size_bytes);

// `size_bytes` must be the size that was passed to pool_allocate().
void pool_release(std::byte* block, size_t size_bytes) noexcept;

// Whole pages that hold nothing else, for engine=audit. They are not pooled.
std::span<std::byte> allocate_pages(size_t size_bytes);
void release_pages(std::span<std::byte> pages) noexcept;

// Throws Error if this machine could never provide that much.
void check_allocatable(size_t size_bytes);

size_t pool_cached_bytes();

// Owns one block of the pool.
class PoolBlock {
 public:
  explicit PoolBlock(size_t size_bytes) : data_(pool_allocate(size_bytes)), size_(size_bytes) {}
  PoolBlock(const PoolBlock&) = delete;
  PoolBlock& operator=(const PoolBlock&) = delete;
  ~PoolBlock() { pool_release(data_, size_); }

  std::byte* data() const { return data_; }
  size_t size_bytes() const { return size_; }

 private:
  std::byte* data_;
  size_t size_;
};

}  // namespace tensan::internal
