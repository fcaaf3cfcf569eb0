#pragma once

#include <string>

#include "tensan/preload/core/board.h"

namespace tensan::preload {

// What was found, what was checked, and what was not. It has no prefix and no line end.
std::string closing_line(const Board& board, bool checks_blas, bool has_survivors);

}  // namespace tensan::preload
