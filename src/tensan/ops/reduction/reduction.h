// Reductions over some axes, or by default all. Integers are summed and multiplied in int64, and
// averaged in float64.
#pragma once

#include <cstdint>
#include <optional>

#include "tensan/ops/int_list.h"
#include "tensan/tensor/tensor.h"

namespace tensan {

Tensor sum(const Tensor& a, const IntList& axis = {}, bool keepdims = false);
Tensor mean(const Tensor& a, const IntList& axis = {}, bool keepdims = false);
Tensor prod(const Tensor& a, const IntList& axis = {}, bool keepdims = false);
Tensor logsumexp(const Tensor& a, const IntList& axis = {}, bool keepdims = false);

// If any element is NaN, these return NaN, or the index of the first NaN. Reducing zero elements
// is an Error.
Tensor max(const Tensor& a, const IntList& axis = {}, bool keepdims = false);
Tensor min(const Tensor& a, const IntList& axis = {}, bool keepdims = false);
Tensor argmax(const Tensor& a, const IntList& axis = {}, bool keepdims = false);
Tensor argmin(const Tensor& a, const IntList& axis = {}, bool keepdims = false);

// The divisor is the number of elements less `ddof`.
Tensor var(const Tensor& a, const IntList& axis = {}, bool keepdims = false, double ddof = 0);

// Without an axis, the tensor is flattened first.
Tensor cumsum(const Tensor& a, std::optional<Integer> axis = {});

}  // namespace tensan
