#pragma once

#include <span>
#include <string_view>

#include "tensan/ops/record.h"

namespace tensan {

// The built-in operators, sorted by name.
std::span<const OpRecord> all_ops();

// Throws Error if there is no such operator.
const OpRecord& find_op(std::string_view name);

}  // namespace tensan
