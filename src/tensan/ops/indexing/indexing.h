// Operators that take indices, which are int32 or int64. An index out of range is an Error, thrown
// when the result is waited for.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tensan/tensor/tensor.h"

namespace tensan {

// A copy of `old` with row index[i] replaced by rows[i]. If an index repeats, the last one wins.
Tensor index_copy(const Tensor& old, const Tensor& index, const Tensor& rows);

// A copy of `input` with alpha * source[i] added to slice index[i] along the axis.
Tensor index_add(const Tensor& input, const Tensor& index, const Tensor& source, Integer axis = 0,
                 Scalar alpha = 1);

// What `take` does with an index that is out of range.
enum class TakeMode : uint8_t { kRaise, kWrap, kClip };

// These two count a negative index from the end. Without an axis, `a` is flattened.
Tensor take(const Tensor& a, const Tensor& indices, std::optional<Integer> axis = {},
            TakeMode mode = TakeMode::kRaise);
Tensor take_along_axis(const Tensor& a, const Tensor& indices, std::optional<Integer> axis = -1);

// The result is int64. If `num_classes` is -1, it becomes the largest index plus 1, and the call
// waits for `indices` to find that.
Tensor one_hot(const Tensor& indices, Integer num_classes = -1);

// For each axis, the indices of the nonzero elements. The call waits for `a`.
std::vector<Tensor> nonzero(const Tensor& a);

}  // namespace tensan
