#include "tensan/preload/support/memory.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

#include "tensan/diag/writer.h"

namespace tensan::preload {

// System calls, because a sanitizer's wrappers may not be ready, or may be what is calling.
void* map_zeros(size_t size_bytes) {
  constexpr size_t kHugePageBytes = size_t{2} << 20;
  const int saved_errno = errno;
  const long start = syscall(SYS_mmap, nullptr, size_bytes, long{PROT_READ | PROT_WRITE},
                             long{MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE}, -1L, 0L);
  if (start != -1 && size_bytes >= kHugePageBytes)
    syscall(SYS_madvise, start, size_bytes, MADV_NOHUGEPAGE);
  errno = saved_errno;
  return start == -1 ? nullptr
                     : reinterpret_cast<void*>(start);  // NOLINT(performance-no-int-to-ptr)
}

void unmap(void* start, size_t size_bytes) { syscall(SYS_munmap, start, size_bytes); }

void* allocate_for_good(size_t size_bytes) {
  constexpr size_t kLineBytes = 64;
  constexpr size_t kChunkBytes = size_t{256} << 10;
  struct Chunk {
    std::atomic<size_t> used_bytes;
  };
  constinit static std::atomic<Chunk*> current{nullptr};

  size_bytes = (size_bytes + kLineBytes - 1) / kLineBytes * kLineBytes;
  for (Chunk* chunk = current.load();;) {
    if (chunk != nullptr) {
      const size_t offset = kLineBytes + chunk->used_bytes.fetch_add(size_bytes);
      if (offset + size_bytes <= kChunkBytes) return reinterpret_cast<char*>(chunk) + offset;
    }
    auto* const fresh = static_cast<Chunk*>(map_zeros(kChunkBytes));
    if (fresh == nullptr) {
      internal::FileWriter(STDERR_FILENO).write("tensan: the checker is out of memory\n");
      _exit(2);
    }
    current.compare_exchange_strong(chunk, fresh) ? void(chunk = fresh) : unmap(fresh, kChunkBytes);
  }
}

}  // namespace tensan::preload
