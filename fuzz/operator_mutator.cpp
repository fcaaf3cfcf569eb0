// Makes every fourth input of operator_fuzzer from scratch. Mutation seldom changes the first byte,
// which picks the operator, so the operators with the most code would otherwise take all the time.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "tensan/base/random.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
// Weak, because a build that only replays inputs has no fuzzing engine.
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  tensan::internal::Random random(seed);
  if (random.below(4) != 0) return LLVMFuzzerMutate(data, size, capacity);
  size = std::min<size_t>(capacity, 2 + random.below(32));
  std::generate_n(data, size, [&] { return static_cast<uint8_t>(random.below(256)); });
  return size;
}
// NOLINTEND(readability-identifier-naming)
