#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "tensan/ops/support/elements.h"

namespace tensan::internal {

// Receives part of a row's order: places[i] is the index in the row of the element that ranks
// `first` + i.
using RankVisitor =
    std::function<void(int64_t row, int64_t first, std::span<const int64_t> places)>;

// Finds the first `count` elements of each row, in stable order, and passes them on at most
// kBlockLength at a time. Each row is handled by a single thread, and must not be empty.
void rank_rows(const Elements& x, const Rows& rows, int64_t count, bool descending,
               const RankVisitor& visitor);

}  // namespace tensan::internal
