#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "tensan/base/random.h"
#include "tensan/checker/core/hash_store.h"

namespace tensan::checker {

using StackId = StoreId;

// Where something was done: a stack of a StackStore, and one of a ScriptStore.
struct Origin {
  bool operator==(const Origin&) const = default;

  StackId native = 0;
  StackId script = 0;
};

inline uint64_t add_to_hash(uint64_t hash, uint64_t word) {
  return internal::scramble(std::rotl(hash, 23) ^ word);
}

// Keeps native stacks. It takes no lock, and does not call malloc.
class StackStore {
 public:
  static constexpr size_t kMostFrames = 16;
  static constexpr size_t kCapacity = HashStore<int>::kCapacity;

  // The last quarter of the store takes only stacks that are cut to this length. Those are few, so
  // a program with very many different stacks still gets its innermost frames kept.
  static constexpr size_t kFramesWhenCrowded = 4;

  // The result is 0 if the store is full, or there is no memory.
  StackId keep(std::span<void* const> frames);

  std::span<void* const> frames(StackId id) const;

  size_t size() const { return stacks_.size(); }

 private:
  HashStore<std::span<void* const>> stacks_;
  Arena addresses_;
};

}  // namespace tensan::checker
