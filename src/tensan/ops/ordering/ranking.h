#pragma once

#include <cstdint>

#include "tensan/ops/support/shapes.h"

namespace tensan::internal {

// For each row, writes the places of its first `count` elements in stable order. The rows are one
// after another in `rows`, and not empty.
void rank_rows(const InputView& rows, int64_t length, int64_t count, bool descending,
               int64_t* places);

}  // namespace tensan::internal
