// Stable sorting. NaN counts as the largest number.
#pragma once

#include <cstdint>
#include <optional>

#include "tensan/tensor/tensor.h"

namespace tensan {

// Ascending. If the axis is std::nullopt, the tensor is flattened first.
Tensor sort(const Tensor& a, std::optional<Integer> axis = -1);
Tensor argsort(const Tensor& a, std::optional<Integer> axis = -1);

struct TopK {
  Tensor values;
  Tensor indices;
};

// The k largest or smallest elements along an axis, best first.
TopK topk(const Tensor& input, Integer k, Integer axis = -1, bool largest = true);

}  // namespace tensan
