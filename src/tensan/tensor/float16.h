#pragma once

#include <cstdint>

namespace tensan {

// An IEEE half-precision number. Arithmetic goes through float. A class, because not every
// supported compiler has _Float16.
class Float16 {
 public:
  Float16() = default;

  // Rounds to nearest, ties to even.
  explicit Float16(double value);

  operator float() const;  // NOLINT(google-explicit-constructor): widening is exact.

 private:
  uint16_t bits_;
};

}  // namespace tensan
