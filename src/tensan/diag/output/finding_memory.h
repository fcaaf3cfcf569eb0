// Remembers which findings have been dealt with, so that a fault in a loop is reported once.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "tensan/findings/finding.h"

namespace tensan::internal {

// The same for two findings of one process, kind and set of stacks. It holds addresses, so unlike a
// fingerprint it means nothing in another run.
uint64_t identity_of(const FindingView& finding);

// A set of identities in a fixed space. When it is crowded it forgets one, whose finding is then
// dealt with again. It never contains one that was not inserted. It is not thread-safe.
class FindingMemory {
 public:
  static constexpr size_t kCapacity = 4096;

  bool contains(uint64_t identity) const;
  void insert(uint64_t identity);

 private:
  size_t slot_for(uint64_t identity) const;

  std::array<uint64_t, kCapacity> slots_ = {};  // 0 is for an empty one.
  bool has_zero_ = false;
};

}  // namespace tensan::internal
