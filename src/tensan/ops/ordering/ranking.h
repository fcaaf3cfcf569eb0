#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "tensan/ops/support/elements.h"

namespace tensan::internal {

// Is told where the elements of a row that come from number `first` on in the order are.
using RankVisitor =
    std::function<void(int64_t row, int64_t first, std::span<const int64_t> places)>;

// Finds the first `count` elements of each row, in stable order, and passes them on at most
// kBlockLength at a time. A row is one thread's, and is not empty.
void rank_rows(const Elements& x, const Rows& rows, int64_t count, bool descending,
               const RankVisitor& visitor);

}  // namespace tensan::internal
