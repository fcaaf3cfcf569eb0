// Bounds for memory that is not on the heap: global variables, and the calling thread's stack.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "tensan/checker/core/symbol_table.h"

namespace tensan::checker {

// The variable that the module's symbols place at the address, with its address in this process.
std::optional<SymbolTable::Variable> global_around(uintptr_t address);

// Call it when a module has been unloaded.
void forget_globals();

// The bytes from the address to the end of the frame that holds it. No variable reaches past that.
std::optional<size_t> bytes_left_in_frame(uintptr_t address);

}  // namespace tensan::checker
