#pragma once

#include <string>

#include "tensan/checker/core/board.h"
#include "tensan/diag/options.h"

namespace tensan::checker {

// The summary that `tensan run` prints last: what was found, what was checked, and what was not. It
// has no prefix and no line end.
std::string closing_line(const Board& board, const Options& chosen, bool has_survivors);

}  // namespace tensan::checker
