#pragma once

#include <cstdint>
#include <span>

#include "tensan/tensor/tensor.h"

namespace tensan {

// Makes a test case out of a string of bytes: a fuzzer's input, or random ones. The same bytes
// give the same case. When they run out, every choice is the simplest.
class Sampler {
 public:
  // The bytes must outlive the sampler.
  explicit Sampler(std::span<const uint8_t> choices) : choices_(choices) {}

  // Both bounds are included.
  int64_t between(int64_t least, int64_t most);
  bool coin() { return between(0, 1) == 1; }

  // True for about one input in `odds`. It depends on every byte, so a fuzzer cannot learn to
  // make it common. Use it to guard slow cases.
  bool rarely(int odds);

  DType dtype(DTypeSet dtypes);

  // Up to `most_rank` extents, each from 0 to `most_extent`.
  Shape shape(int most_rank, int64_t most_extent);

  // Finite values, sometimes with many ties, in a view that is sometimes strided.
  Tensor tensor(DType dtype, const Shape& shape);

  // Values from 0 to `bound` - 1, as int32 or int64.
  Tensor indices(const Shape& shape, int64_t bound);

  // Different at each call, and a function of the choices made so far.
  uint64_t seed();

 private:
  Tensor uninitialized(DType dtype, const Shape& shape);

  std::span<const uint8_t> choices_;
  size_t used_ = 0;
  uint64_t state_ = 0;
};

}  // namespace tensan
