#pragma once

#include "tensan/tensor/tensor.h"

namespace tensan {

// A copy of `old` with row index[i] replaced by rows[i]. Of repeated indices the last wins.
Tensor index_copy(const Tensor& old, const Tensor& index, const Tensor& rows);

}  // namespace tensan
