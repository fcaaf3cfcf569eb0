// What every fuzz target shares.
#pragma once

#include <span>
#include <string_view>

namespace tensan::internal {

// Call it from LLVMFuzzerInitialize, with the program's arguments.
void start_fuzzing(std::span<char* const> arguments);

// Whether the arguments name inputs to run, as opposed to a corpus to fuzz.
bool is_replaying();

// Prints the call that an input decodes to. While replaying, a target does this before it
// runs each input.
void show_input(std::string_view call);

}  // namespace tensan::internal
