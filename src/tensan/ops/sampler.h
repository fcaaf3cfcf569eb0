#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tensan/tensor/tensor.h"

namespace tensan {

// What a sampled tensor may hold besides ordinary values.
enum class Specials : uint8_t {
  kNone,
  kNonFinite,  // NaN, infinities and zeros of both signs; the integers' limits.
  kExtreme,    // As kNonFinite, plus magnitudes from subnormal to the dtype's largest.
};

// Makes a test case out of a string of bytes: a fuzzer's input, or random ones. The same bytes
// give the same case. Smaller bytes give simpler choices, and when they run out, every choice is
// the simplest. A generator that takes all its choices from here can have its failures shrunk.
class Sampler {
 public:
  // The bytes must outlive the sampler.
  explicit Sampler(std::span<const uint8_t> choices, int64_t size = 0);

  // For a large case, about how many elements its main input should have. Otherwise 0.
  int64_t size() const { return size_; }

  // Both bounds are included. `least` is the simplest.
  int64_t between(int64_t least, int64_t most);
  bool coin() { return between(0, 1) == 1; }
  bool one_in(int odds) { return between(1, odds) == odds; }

  // True for about one input in `odds`. It depends on every byte, so a fuzzer cannot learn to
  // make it common. It is for fuzz targets; in a generator it would defeat shrinking.
  bool rarely(int odds);

  DType dtype(DTypeSet dtypes);

  // From 1 to `most`, or occasionally 0 in a small case.
  int64_t extent(int64_t most);

  // A shape for the main input: often odd, sometimes empty or longer than any vector register, and
  // of about size() elements if the case is large.
  Shape shape(int least_rank = 0, int most_rank = 4);

  // Up to `most_rank` extents of at most `most_extent`, however large the case.
  Shape small_shape(int most_rank, int64_t most_extent);

  // A shape that broadcasts to `shape`.
  Shape broadcastable(const Shape& shape);

  // One of the axes, counted from either end. 0 if there are none.
  int64_t axis(const Shape& shape);

  // Tensors are sometimes strided, broadcast or not aligned to a vector, and sometimes have ties.

  // Values from -1 to 1; integers from -100 to 100, or to 200 if unsigned.
  Tensor tensor(DType dtype, const Shape& shape, Specials specials = Specials::kNone);

  // Values from `least` to `most`.
  Tensor tensor(DType dtype, const Shape& shape, double least, double most);

  // Values from 0 to `bound` - 1, as int32 or int64.
  Tensor indices(const Shape& shape, int64_t bound);

  // For inputs with a structure: draw `values`, arrange them, and make a tensor of them in
  // row-major order. A complex dtype takes two for each element.
  std::vector<double> values(int64_t count, double least = -1, double most = 1);
  Tensor tensor_of(DType dtype, const Shape& shape, std::span<const double> values);

  // A seed for a generator of one's own.
  uint64_t seed();

  // The smallest bytes that would have given the same choices so far.
  std::span<const uint8_t> choices_made() const { return made_; }

 private:
  Tensor lay_out(const TensorSpec& spec, const void* elements, bool may_broadcast);

  std::span<const uint8_t> choices_;
  int64_t size_;
  std::vector<uint8_t> made_;
  uint64_t seeds_ = 0;
};

}  // namespace tensan
