#pragma once

#include <cstdint>
#include <vector>

#include "tensan/base/random.h"

namespace tensan::test {

// Input for a Sampler.
inline std::vector<uint8_t> random_choices(uint64_t seed) {
  internal::Random random(seed);
  std::vector<uint8_t> bytes(64);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random.below(256));
  return bytes;
}

}  // namespace tensan::test
