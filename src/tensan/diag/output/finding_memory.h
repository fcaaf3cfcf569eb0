// Remembers which findings have been dealt with, so that a fault in a loop is reported once.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "tensan/findings/finding.h"

namespace tensan::internal {

// A hash of the finding's process, kind, stacks and fields. It depends on addresses, so unlike a
// fingerprint it means nothing in another run.
uint64_t identity_of(const FindingView& finding);

// A fixed-size set of identities. When crowded it evicts one, so that finding may be reported
// again. It has no false positives, and is not thread-safe.
class FindingMemory {
 public:
  static constexpr size_t kCapacity = 4096;

  bool contains(uint64_t identity) const;
  void insert(uint64_t identity);

 private:
  size_t slot_for(uint64_t identity) const;

  std::array<uint64_t, kCapacity> slots_ = {};  // 0 marks an empty slot.
  bool has_zero_ = false;
};

}  // namespace tensan::internal
