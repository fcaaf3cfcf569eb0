#pragma once

#include <string>

#include "tensan/preload/board.h"

namespace tensan::cli {

// What was found, what was checked, and what was not. It has no prefix and no line end.
std::string closing_line(const preload::Board& board, bool checks_blas, bool has_survivors);

}  // namespace tensan::cli
