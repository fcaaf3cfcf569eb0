// Operators that rearrange elements. Each makes a copy; Tensor's own members make views.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tensan/ops/int_list.h"
#include "tensan/tensor/tensor.h"

namespace tensan {

// One extent may be -1.
Tensor reshape(const Tensor& a, const std::vector<int64_t>& shape);

// By default the axes are reversed.
Tensor transpose(const Tensor& a, const IntList& axes = {});

Tensor broadcast_to(const Tensor& array, const Shape& shape);
Tensor tile(const Tensor& a, const IntList& reps);

// As a[start:stop:step] along one axis.
Tensor slice(const Tensor& a, Integer axis, std::optional<Integer> start,
             std::optional<Integer> stop, Integer step = 1);

// With std::nullopt for the axis, the tensors are flattened.
Tensor concatenate(const std::vector<Tensor>& arrays, std::optional<Integer> axis = 0);

// Into equal sections, or before each of `indices`: NumPy's two forms of split.
std::vector<Tensor> split(const Tensor& array, Integer sections, Integer axis = 0);
std::vector<Tensor> split_at(const Tensor& array, const std::vector<int64_t>& indices,
                             Integer axis = 0);

enum class PadMode : uint8_t { kConstant, kEdge, kReflect, kSymmetric, kWrap };

// `pad_width` is one width for all sides, one (before, after) pair for all axes, or a separate pair
// for each axis.
Tensor pad(const Tensor& array, const IntList& pad_width, PadMode mode = PadMode::kConstant,
           Scalar constant_values = 0);

// Each matrix with zeros above, or below, diagonal k.
Tensor tril(const Tensor& m, Integer k = 0);
Tensor triu(const Tensor& m, Integer k = 0);

}  // namespace tensan
