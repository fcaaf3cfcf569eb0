#pragma once

#include <cstdint>
#include <span>

#include "tensan/contracts/contract.h"

namespace tensan::fuzz {

using ContractOf = const contracts::Contract& (*)(const contracts::Routine&);

// Calls an entry point of reference BLAS or LAPACK, with each array exactly its contract's size
// against a guard page. At exit it says which routines it reached. If there is a `contract_of`, it
// replaces the table.
void fuzz_contracts(std::span<const uint8_t> input, ContractOf contract_of = nullptr);

}  // namespace tensan::fuzz
