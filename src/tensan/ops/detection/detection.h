#pragma once

#include <cstdint>

#include "tensan/tensor/tensor.h"

namespace tensan {

// In the scores' dtype, with -1 for unmatched.
struct Matching {
  Tensor row_matches;     // (..., N): each row's column.
  Tensor column_matches;  // (..., M): each column's row.
};

// Matches the rows of each (N, M) matrix to its columns, greedily from the best score: the largest,
// or with `is_ascend` the smallest. Takes only scores strictly better than `threshold`, and at most
// `topk` pairs; -1 means no limit.
Matching bipartite_matching(const Tensor& scores, double threshold, bool is_ascend = false,
                            int64_t topk = -1);

}  // namespace tensan
