// Fences: bytes beside an array that hold a known pattern, so that a write to them shows later.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "tensan/diag/report.h"

namespace tensan::internal {

// The pattern varies with `salt`, so a result that wrongly depends on a fence varies too.
void write_fence(std::span<std::byte> fence, std::byte salt);

// The first byte that has changed since write_fence(), or null.
const std::byte* find_damage(std::span<const std::byte> fence, std::byte salt);

// A workspace slice or an operand, as reports name it.
struct NamedArray {
  size_t size_bytes() const { return count * element_bytes; }

  // The finding for an out-of-bounds access at `offset_bytes` from the array's start.
  Finding overflow(int64_t offset_bytes, std::string_view verb, Stack stack) const;

  const char* name;
  size_t count;
  size_t element_bytes;
  const char* operand = nullptr;  // "input" or "output"; null for a slice.
};

}  // namespace tensan::internal
