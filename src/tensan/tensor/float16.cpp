#include "tensan/tensor/float16.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tensan {
namespace {

constexpr int kFractionBits = 10;
constexpr int kOne = 1 << kFractionBits;  // The implicit bit.
constexpr int kLeastExponent = -14;       // Of the smallest normal number, and of subnormals.
constexpr int kSign = 0x8000;
constexpr int kInfinity = 0x7c00;
constexpr int kQuietNan = 0x7e00;

int encode_magnitude(double magnitude) {
  if (std::isnan(magnitude)) return kQuietNan;
  if (magnitude >= 65520) return kInfinity;  // Half a step above the largest finite value.
  if (magnitude == 0) return 0;
  const int exponent = std::max(std::ilogb(magnitude), kLeastExponent);
  const auto steps =
      static_cast<int>(std::nearbyint(std::ldexp(magnitude, kFractionBits - exponent)));
  // The implicit bit, and a carry from rounding, both land in the exponent field.
  return ((exponent - kLeastExponent) * kOne) + steps;
}

float decode_magnitude(int bits) {
  if (bits > kInfinity) return std::numeric_limits<float>::quiet_NaN();
  if (bits == kInfinity) return std::numeric_limits<float>::infinity();
  const int doublings = std::max((bits / kOne) - 1, 0);
  return static_cast<float>(bits - (doublings * kOne)) * static_cast<float>(1 << doublings) *
         0x1p-24F;
}

}  // namespace

Float16::Float16(double value)
    : bits_(static_cast<uint16_t>(encode_magnitude(std::fabs(value)) |
                                  (std::signbit(value) ? kSign : 0))) {}

Float16::operator float() const {
  const float magnitude = decode_magnitude(bits_ & ~kSign);
  return (bits_ & kSign) != 0 ? -magnitude : magnitude;
}

}  // namespace tensan
