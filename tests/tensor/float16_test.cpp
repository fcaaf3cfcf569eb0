#include "tensan/tensor/float16.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

namespace tensan {
namespace {

uint16_t bits_of(double value) { return std::bit_cast<uint16_t>(Float16(value)); }
float value_of(int bits) { return std::bit_cast<Float16>(static_cast<uint16_t>(bits)); }

TEST(Float16, HasTheIeeeEncoding) {
  EXPECT_EQ(bits_of(1), 0x3c00);
  EXPECT_EQ(bits_of(-2), 0xc000);
  EXPECT_EQ(bits_of(-0.0), 0x8000);
  EXPECT_EQ(bits_of(65504), 0x7bff);
  EXPECT_EQ(bits_of(0x1p-14), 0x0400);
  EXPECT_EQ(bits_of(0x1p-24), 0x0001);
  EXPECT_EQ(bits_of(65519.9), 0x7bff);
  EXPECT_EQ(bits_of(65520), 0x7c00);
  EXPECT_EQ(value_of(0xfc00), -INFINITY);
  EXPECT_TRUE(std::isnan(static_cast<float>(Float16(NAN))));
}

TEST(Float16, EveryValueRoundTripsAndEveryTieGoesToEven) {
  for (int bits = 0; bits < 0x7bff; ++bits) {
    const double middle = (static_cast<double>(value_of(bits)) + value_of(bits + 1)) / 2;
    ASSERT_EQ(bits_of(value_of(bits)), bits);
    ASSERT_EQ(bits_of(middle), bits + (bits % 2));
    ASSERT_EQ(bits_of(std::nextafter(middle, 0.0)), bits);
    ASSERT_EQ(bits_of(std::nextafter(middle, 1e9)), bits + 1);
  }
}

}  // namespace
}  // namespace tensan
