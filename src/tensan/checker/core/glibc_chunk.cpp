#include "tensan/checker/core/glibc_chunk.h"

#include "tensan/base/memory.h"

namespace tensan::checker {

std::optional<ChunkHeader> ChunkHeader::before(uintptr_t block_start) {
  const uintptr_t address = block_start - sizeof(ChunkHeader);
  if (address % sizeof(ChunkHeader) != 0 || !internal::is_readable(address)) return std::nullopt;
  return *internal::pointer_to<const ChunkHeader>(address);
}

bool matches_record(const ChunkHeader& chunk, const Block& block) {
  constexpr size_t kMostPaddingBytes = 96;
  const size_t asked_bytes = block.size_bytes + block.canary_bytes();
  return chunk.size_bytes() > sizeof(ChunkHeader) && chunk.usable_bytes() >= asked_bytes &&
         (chunk.is_mapped() || chunk.size_bytes() - asked_bytes < kMostPaddingBytes);
}

// A mapped chunk may be rounded up to a huge page.
bool is_overwritten(const ChunkHeader& chunk, const Block& block) {
  const size_t most_spare_bytes = size_t{1} << (chunk.is_mapped() ? 31 : 12);
  const size_t asked_bytes = block.size_bytes + block.canary_bytes();
  return chunk.size_bytes() <= sizeof(ChunkHeader) || chunk.usable_bytes() < asked_bytes ||
         chunk.usable_bytes() - asked_bytes > most_spare_bytes;
}

// A freed chunk's header can survive inside a larger chunk, so this checks that the neighbours'
// headers agree with it.
bool is_in_use(const ChunkHeader& chunk, uintptr_t start) {
  if (chunk.is_mapped()) {
    const uintptr_t header = start - sizeof(ChunkHeader);
    return (header - chunk.previous_bytes) % internal::page_bytes() == 0 &&
           (header + chunk.size_bytes()) % internal::page_bytes() == 0;
  }
  const std::optional<ChunkHeader> next = ChunkHeader::before(start + chunk.size_bytes());
  if (!next || !next->is_previous_in_use()) return false;
  if (chunk.is_previous_in_use()) return true;
  const std::optional<ChunkHeader> previous = ChunkHeader::before(start - chunk.previous_bytes);
  return previous && previous->size_bytes() == chunk.previous_bytes;
}

}  // namespace tensan::checker
