#pragma once

#include <cstdint>

namespace tensan::internal {

// A quick hash, whose high bits are the good ones.
inline uint64_t scramble(uint64_t bits) {
  __builtin_mul_overflow(bits, uint64_t{0x9e3779b97f4a7c15}, &bits);
  return bits;
}

// SplitMix64. Unlike <random>'s distributions, it gives the same numbers for a seed everywhere,
// so a seed replays a run on another machine.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    // The builtins wrap without tripping -fsanitize=integer.
    __builtin_add_overflow(state_, uint64_t{0x9e3779b97f4a7c15}, &state_);
    uint64_t bits = state_;
    __builtin_mul_overflow(bits ^ (bits >> 30), uint64_t{0xbf58476d1ce4e5b9}, &bits);
    __builtin_mul_overflow(bits ^ (bits >> 27), uint64_t{0x94d049bb133111eb}, &bits);
    return bits ^ (bits >> 31);
  }

  // In [0, bound).
  uint64_t below(uint64_t bound) { return next() % bound; }

  // In [-1, 1).
  double signed_unit() { return (static_cast<double>(next() >> 11) * 0x1p-52) - 1; }

 private:
  uint64_t state_;
};

}  // namespace tensan::internal
