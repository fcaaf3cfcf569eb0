#include "tensan/ops/sampler.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "tensan/diag/fail.h"
#include "tensan/diag/random.h"
#include "tensan/tensor/pool.h"

namespace tensan {
namespace {

using internal::Random;

uint64_t mix(uint64_t state, uint64_t value) { return Random(state ^ value).next(); }

template <class T>
T random_element(Random& random, bool ties) {
  const auto real = [&] {
    return ties ? std::round(random.signed_unit() * 2) / 2 : random.signed_unit();
  };
  if constexpr (kComplexDTypes.contains(kDTypeOf<T>)) {
    return T(std::complex<double>{real(), real()});
  } else if constexpr (kFloatDTypes.contains(kDTypeOf<T>)) {
    return static_cast<T>(real());
  } else if constexpr (std::is_same_v<T, bool>) {
    return real() > 0;
  } else {
    return static_cast<T>((real() * 100) + (std::is_signed_v<T> ? 0 : 100));
  }
}

template <class T, class Generate>
void fill(const Tensor& tensor, const Generate& generate) {
  const internal::PoolBlock dense(tensor.spec().size_bytes());
  for (T& element : OutputView{tensor.spec(), dense.data()}.elements<T>()) element = generate();
  internal::copy_strided(tensor.spec(), dense.data(), tensor.shape().dense_strides(),
                         tensor.raw_data(), tensor.strides());
}

}  // namespace

int64_t Sampler::between(int64_t least, int64_t most) {
  constexpr int64_t kWidest = int64_t{1} << 48;
  int64_t width = 0;
  if (__builtin_sub_overflow(most, least, &width) || width < 0 || width > kWidest) {
    internal::fail("cannot sample from {} to {}", least, most);
  }
  int64_t value = 0;
  for (int64_t rest = width; rest > 0 && used_ < choices_.size(); rest /= 256) {
    value = (value * 256) + choices_[used_++];
  }
  state_ = mix(state_, static_cast<uint64_t>(value));
  return least + (value % (width + 1));
}

bool Sampler::rarely(int odds) {
  uint64_t hash = seed();
  for (const uint8_t byte : choices_) hash = mix(hash, byte);
  return odds <= 1 || hash % static_cast<uint64_t>(odds) == 0;
}

uint64_t Sampler::seed() { return state_ = mix(state_, 0); }

DType Sampler::dtype(DTypeSet dtypes) {
  std::vector<DType> members;
  for (const DType dtype : kAllDTypes) {
    if (dtypes.contains(dtype)) members.push_back(dtype);
  }
  return members[static_cast<size_t>(between(0, std::ssize(members) - 1))];
}

Shape Sampler::shape(int most_rank, int64_t most_extent) {
  std::vector<int64_t> extents(static_cast<size_t>(between(0, most_rank)));
  for (int64_t& extent : extents) {
    // An empty extent empties the whole tensor, so it is given fewer chances than the others.
    extent = between(0, 7) == 7 || most_extent == 0 ? 0 : between(1, most_extent);
  }
  return Shape(extents);
}

Tensor Sampler::uninitialized(DType dtype, const Shape& shape) {
  enum Layout : uint8_t { kDense, kTransposed, kEveryOther, kReversed };
  switch (between(kDense, shape.rank() == 0 ? 0 : kReversed + 2)) {
    case kTransposed: {
      const std::vector<int64_t> extents(shape.extents().rbegin(), shape.extents().rend());
      std::vector<int> axes(extents.size());
      std::iota(axes.rbegin(), axes.rend(), 0);
      return Tensor::empty(dtype, Shape(extents)).permute(axes);
    }
    case kEveryOther:
      return Tensor::zeros(dtype, shape.with(-1, shape[-1] * 2)).slice(-1, 1, INT64_MAX, 2);
    case kReversed: return Tensor::empty(dtype, shape).slice(0, -1, INT64_MIN, -1);
    default: return Tensor::empty(dtype, shape);
  }
}

Tensor Sampler::tensor(DType dtype, const Shape& shape) {
  Tensor result = uninitialized(dtype, shape);
  const bool ties = coin();
  Random random(seed());
  visit(dtype, [&]<class T> { fill<T>(result, [&] { return random_element<T>(random, ties); }); });
  return result;
}

Tensor Sampler::indices(const Shape& shape, int64_t bound) {
  if (bound <= 0 && shape.element_count() > 0) internal::fail("no index is below {}", bound);
  Tensor result = uninitialized(dtype(kIndexDTypes), shape);
  Random random(seed());
  visit<kIndexDTypes>(result.dtype(), [&]<class T> {
    fill<T>(result, [&] { return static_cast<T>(random.below(static_cast<uint64_t>(bound))); });
  });
  return result;
}

}  // namespace tensan
