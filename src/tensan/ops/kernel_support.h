// Small things that most kernels need.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace tensan::internal {

// The grain for a parallel_for whose items each take about `steps` simple operations. Less than a
// chunk's worth is not worth waking a worker for.
inline int64_t grain_for(int64_t steps) {
  constexpr int64_t kStepsPerChunk = 32768;
  return std::max<int64_t>(1, kStepsPerChunk / std::max<int64_t>(1, steps));
}

// Block `index` of an array of blocks, such as a row of a matrix or a matrix of a batch.
template <class T>
std::span<T> block(std::span<T> array, int64_t index, int64_t length) {
  return array.subspan(static_cast<size_t>(index * length), static_cast<size_t>(length));
}

// span[index], for the signed indices that shapes use.
template <class T>
T& at(std::span<T> array, int64_t index) {
  return array[static_cast<size_t>(index)];
}

}  // namespace tensan::internal
