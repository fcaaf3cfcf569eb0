#pragma once

#include <cstdint>
#include <span>

#include "tensan/ops/record.h"

namespace tensan::fuzz {

// Checks either a random layout, or one of `records` on random arguments against its reference.
void fuzz_workspace(std::span<const uint8_t> input, std::span<const OpRecord> records);

}  // namespace tensan::fuzz
