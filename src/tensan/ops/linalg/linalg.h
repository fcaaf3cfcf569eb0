#pragma once

#include "tensan/tensor/tensor.h"

namespace tensan {

// a = u * diag(s) * vh, with `s` real and descending.
struct Svd {
  Tensor u;
  Tensor s;
  Tensor vh;
};

// As numpy.linalg.svd, over the last two axes. NaN or infinity in `a` is an error at the wait.
Svd svd(const Tensor& a, bool full_matrices = true);

// The singular values alone: svd with compute_uv=false.
Tensor svdvals(const Tensor& a);

}  // namespace tensan
