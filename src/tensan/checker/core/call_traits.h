// Tells a search for faults which BLAS and LAPACK calls an input has reached.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "tensan/contracts/call.h"

namespace tensan::checker {

// A set of traits. A trait is a hash of a routine and one fact about a call of it: its options, the
// class of one integer, or whether its matrix is tall or wide. When crowded, the set loses some.
class CallTraits {
 public:
  static constexpr size_t kCapacity = 512;

  // False until take() is first called, so that other programs pay nothing.
  bool is_wanted() const { return is_wanted_.load(std::memory_order_relaxed); }

  void add(const contracts::Call& call);

  // Empties the set into `traits`, and returns how many it wrote.
  size_t take(std::span<uint32_t> traits);

 private:
  void insert(uint64_t fact);

  std::atomic<bool> is_wanted_{false};
  std::array<std::atomic<uint32_t>, kCapacity> slots_ = {};  // 0 marks an empty slot.
};

}  // namespace tensan::checker
