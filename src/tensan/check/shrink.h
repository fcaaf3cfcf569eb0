#pragma once

#include <functional>
#include <optional>

#include "tensan/check/case.h"

namespace tensan::internal {

// Looks for a simpler case that fails too, for `seconds` at most. `fails` returns nothing for a
// case that passes, and otherwise that case with only the choices that were used.
Case shrink(Case start, double seconds,
            const std::function<std::optional<Case>(const Case&)>& fails);

}  // namespace tensan::internal
