#include "tensan/ops/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "tensan/base/random.h"
#include "tensan/diag/fail.h"
#include "tensan/tensor/convert.h"
#include "tensan/tensor/pool.h"
#include "tensan/tensor/walk.h"

namespace tensan {
namespace {

using internal::PoolBlock;
using internal::Random;

uint64_t mix(uint64_t state, uint64_t value) { return Random(state ^ value).next(); }

int64_t part_count(DType dtype, const Shape& shape) {
  return shape.element_count() * (kComplexDTypes.contains(dtype) ? 2 : 1);
}

double special_real(Random& random, DType dtype, Specials specials) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr std::array kNonFinite = {std::numeric_limits<double>::quiet_NaN(), kInfinity,
                                     -kInfinity, 0.0, -0.0};
  if (specials == Specials::kNonFinite || random.below(4) == 0) {
    return kNonFinite[random.below(kNonFinite.size())];
  }
  // Half of the values get a moderate exponent, around where exp() starts to overflow.
  const int widest = dtype == DType::kFloat16 ? 18 : (dtype == DType::kFloat32 ? 135 : 1030);
  const double exponent = random.signed_unit() * (random.below(2) == 0 ? 11 : widest);
  return std::ldexp(random.signed_unit(), static_cast<int>(exponent));
}

int64_t special_integer(Random& random, DType dtype) {
  const int64_t most = INT64_MAX >> (64 - (8 * element_bytes(dtype)));
  const std::array limits = {most, -most - 1, int64_t{-1}, most - 1, int64_t{0}};
  return limits[random.below(limits.size())];
}

void sprinkle(Random random, const TensorSpec& spec, Specials specials, std::byte* elements) {
  const DType part = real_dtype(spec.dtype);
  const auto count = static_cast<uint64_t>(part_count(spec.dtype, spec.shape));
  const uint64_t hits = specials == Specials::kExtreme ? count : std::min<uint64_t>(count, 4);
  for (uint64_t left = hits > 0 ? random.below(hits) + 1 : 0; left > 0; --left) {
    std::byte* place = elements + (random.below(count) * element_bytes(part));
    if (kFloatDTypes.contains(part)) {
      internal::fill(part, place, 1, special_real(random, part, specials));
    } else {
      const int64_t value = special_integer(random, part);
      internal::convert(DType::kInt64, &value, part, place, 1);
    }
  }
}

}  // namespace

Sampler::Sampler(std::span<const uint8_t> choices, int64_t size) : choices_(choices), size_(size) {}

int64_t Sampler::between(int64_t least, int64_t most) {
  constexpr int64_t kWidest = int64_t{1} << 48;
  int64_t width = 0;
  if (__builtin_sub_overflow(most, least, &width) || width < 0 || width > kWidest) {
    internal::fail("cannot sample from {} to {}", least, most);
  }
  const size_t start = made_.size();
  int64_t value = 0;
  for (int64_t rest = width; rest > 0 && made_.size() < choices_.size(); rest /= 256) {
    value = (value * 256) + choices_[made_.size()];
    made_.push_back(0);
  }
  value %= width + 1;
  int64_t digits = value;
  for (size_t i = made_.size(); i > start; --i, digits /= 256) {
    made_[i - 1] = static_cast<uint8_t>(digits % 256);
  }
  return least + value;
}

bool Sampler::rarely(int odds) {
  uint64_t hash = mix(made_.size(), 1);
  for (const uint8_t byte : choices_) hash = mix(hash, byte);
  return odds <= 1 || hash % static_cast<uint64_t>(odds) == 0;
}

// The seed does not depend on the other choices, so that shrinking a shape keeps the first values.
uint64_t Sampler::seed() { return mix(++seeds_ << 16, static_cast<uint64_t>(between(0, 0xffff))); }

DType Sampler::dtype(DTypeSet dtypes) {
  std::vector<DType> members;
  for (const DType dtype : kAllDTypes) {
    if (dtypes.contains(dtype)) members.push_back(dtype);
  }
  return members[static_cast<size_t>(between(0, std::ssize(members) - 1))];
}

// An empty extent empties the whole tensor, so it is given fewer chances than the others.
int64_t Sampler::extent(int64_t most) {
  const bool empty = one_in(16) && size_ == 0;
  return empty || most == 0 ? 0 : between(1, most);
}

Shape Sampler::small_shape(int most_rank, int64_t most_extent) {
  std::vector<int64_t> extents(static_cast<size_t>(between(0, most_rank)));
  for (int64_t& each : extents) each = extent(most_extent);
  return Shape(extents);
}

Shape Sampler::shape(int least_rank, int most_rank) {
  int64_t rank = between(least_rank, most_rank);
  if (size_ > 0 && most_rank > 0) rank = std::max<int64_t>(rank, 1);
  std::vector<int64_t> extents(static_cast<size_t>(rank));
  for (int64_t& each : extents) each = extent(rank > 2 ? 4 : 9);
  if (rank == 0) return {};

  const auto any_extent = [&]() -> int64_t& { return *(extents.rbegin() + between(0, rank - 1)); };
  constexpr int64_t kBeyondFourVectors = 70;
  if (one_in(3)) any_extent() = between(1, kBeyondFourVectors);
  if (size_ > 0) {
    if (coin())
      any_extent() = static_cast<int64_t>(std::sqrt(size_) / static_cast<double>(rank)) + 1;
    int64_t& stretched = any_extent() = 1;
    stretched = ((size_ - 1) / Shape(extents).element_count()) + 1;
  }
  return Shape(extents);
}

Shape Sampler::broadcastable(const Shape& shape) {
  if (!coin()) return shape;
  Shape result = shape.drop_first(static_cast<int>(between(0, shape.rank())));
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (one_in(3)) result = result.with(axis, 1);
  }
  return result;
}

int64_t Sampler::axis(const Shape& shape) {
  const int64_t position = between(0, std::max(shape.rank() - 1, 0));
  return coin() ? position - shape.rank() : position;
}

Tensor Sampler::lay_out(const TensorSpec& spec, const void* elements, bool may_broadcast) {
  const DType dtype = spec.dtype;
  const Shape& shape = spec.shape;
  enum Layout : uint8_t { kDense, kShifted, kTransposed, kEveryOther, kReversed, kBroadcast };
  const int64_t layout = between(kDense, shape.rank() == 0 ? kShifted : kBroadcast + 3);
  Tensor result;
  if (layout == kShifted) {
    result =
        Tensor::zeros(dtype, {shape.element_count() + 1}).slice(0, 1, INT64_MAX).view_as(shape);
  } else if (layout == kTransposed) {
    const std::vector<int64_t> extents(shape.extents().rbegin(), shape.extents().rend());
    std::vector<int> axes(extents.size());
    std::iota(axes.rbegin(), axes.rend(), 0);
    result = Tensor::empty(dtype, Shape(extents)).permute(axes);
  } else if (layout == kEveryOther) {
    result = Tensor::zeros(dtype, shape.with(-1, shape[-1] * 2)).slice(-1, 1, INT64_MAX, 2);
  } else if (layout == kReversed) {
    result = Tensor::empty(dtype, shape).slice(0, -1, INT64_MIN, -1);
  } else if (layout == kBroadcast && may_broadcast) {
    result = Tensor::zeros(dtype, shape.with(static_cast<int>(axis(shape)), 1)).broadcast_to(shape);
  } else {
    result = Tensor::empty(dtype, shape);
  }
  internal::Walk(shape, shape.dense_strides(), result.strides())
      .copy(static_cast<const std::byte*>(elements), result.raw_data(), element_bytes(dtype));
  return result;
}

std::vector<double> Sampler::values(int64_t count, double least, double most) {
  const bool ties = one_in(3);
  Random random(seed());
  std::vector<double> result(static_cast<size_t>(count));
  for (double& value : result) {
    const double unit = ties ? std::round(random.signed_unit() * 2) / 2 : random.signed_unit();
    value = ((least + most) / 2) + (unit * (most - least) / 2);
  }
  return result;
}

Tensor Sampler::tensor_of(DType dtype, const Shape& shape, std::span<const double> values) {
  const int64_t count = part_count(dtype, shape);
  if (std::ssize(values) != count) {
    internal::fail("{} takes {} values, got {}", to_string({dtype, shape}), count, values.size());
  }
  const PoolBlock dense(TensorSpec{dtype, shape}.size_bytes());
  internal::convert(DType::kFloat64, values.data(), real_dtype(dtype), dense.data(), count);
  return lay_out({dtype, shape}, dense.data(), /*may_broadcast=*/false);
}

Tensor Sampler::tensor(DType dtype, const Shape& shape, double least, double most) {
  std::vector<double> drawn = values(part_count(dtype, shape), least, most);
  if (!kFloatDTypes.contains(real_dtype(dtype))) {
    for (double& value : drawn) value = std::round(value);
  }
  const PoolBlock dense(TensorSpec{dtype, shape}.size_bytes());
  internal::convert(DType::kFloat64, drawn.data(), real_dtype(dtype), dense.data(),
                    std::ssize(drawn));
  return lay_out({dtype, shape}, dense.data(), /*may_broadcast=*/true);
}

Tensor Sampler::tensor(DType dtype, const Shape& shape, Specials specials) {
  double least = kIntegerDTypes.contains(dtype) ? -100 : -1;
  const double most = dtype == DType::kUint8 ? 200 : -least;
  if (dtype == DType::kBool || dtype == DType::kUint8) least = 0;
  Tensor plain = tensor(dtype, shape, least, most);
  if (specials == Specials::kNone || !one_in(3)) return plain;

  const PoolBlock dense(plain.spec().size_bytes());
  const auto walk = internal::Walk::gathering(shape, plain.strides());
  walk.copy(plain.raw_data(), dense.data(), element_bytes(dtype));
  sprinkle(Random(seed()), plain.spec(), specials, dense.data());
  walk.backwards().copy(dense.data(), plain.raw_data(), element_bytes(dtype));
  return plain;
}

Tensor Sampler::indices(const Shape& shape, int64_t bound) {
  if (bound <= 0 && shape.element_count() > 0) internal::fail("no index is below {}", bound);
  return tensor(dtype(kIndexDTypes), shape, -0.49, static_cast<double>(bound) - 0.51);
}

}  // namespace tensan
