#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tensan/ops/record.h"

namespace tensan::fuzz {

// Checks either a random layout, or one of `records` on random arguments against its reference.
void fuzz_workspace(std::span<const uint8_t> input, std::span<const OpRecord> records);

// Operators that carve several kinds of scratch memory. operator_fuzzer has them all.
std::vector<OpRecord> workspace_users();

}  // namespace tensan::fuzz
