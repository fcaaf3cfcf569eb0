// The checker's records of the program's heap blocks.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "tensan/checker/core/stack_store.h"

namespace tensan::checker {

struct Block {
  uintptr_t end() const { return start + size_bytes; }
  bool operator==(const Block&) const = default;

  uintptr_t start;
  size_t size_bytes;
  StackId allocated_at;
  bool is_freed;  // It is in quarantine.
};

// Finds the heap block around an address, in a time that does not depend on how many there are.
//
// Records are kept in tables that mirror the address space. Two live blocks never share an entry,
// so threads need no lock and no atomic read-modify-write.
class BlockMap {
 public:
  // Blocks that start closer together than this may replace each other's records. glibc's never do.
  static constexpr size_t kLeastSpacingBytes = 32;

  // Replaces any record of the same block. A block that cannot be recorded is just unknown.
  void record(const Block& block);
  void erase(const Block& block);

  std::optional<Block> starting_at(uintptr_t address) const;

  // The size of a small, live block that starts at the address, or 0. It is the quickest look-up.
  int64_t small_block_bytes(uintptr_t address) const;

  // `or_just_past` also accepts the address at which a block ends.
  std::optional<Block> around(uintptr_t address, bool or_just_past) const;

  // If blocks were freed without our seeing it, several records can contain an address. This gives
  // the one that ends last.
  std::optional<Block> longest_around(uintptr_t address) const;

 private:
  struct Region;
  struct Directory;

  Region* find_region(uintptr_t address) const;
  Region* make_region(uintptr_t address);
  std::optional<Block> read_small(uintptr_t address) const;
  std::optional<Block> read_large(size_t level, uintptr_t address) const;
  void write_large(const Block& block, uint64_t details);

  std::atomic<Directory*> directory_{nullptr};
};

}  // namespace tensan::checker
