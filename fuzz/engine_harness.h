#pragma once

#include <cstdint>
#include <span>

#include "tensan/engine/engine.h"

namespace tensan::fuzz {

using EditTask = void (*)(TaskSpec&);

// Runs a random program on each scheduler, and compares it with running the steps in sequence.
// If there is an `edit`, each task goes through it before it is pushed.
void fuzz_engine(std::span<const uint8_t> input, EditTask edit = nullptr);

// The same on one engine, for which nobody else may call wait_all meanwhile.
void run_engine_program(Engine& engine, std::span<const uint8_t> input);

}  // namespace tensan::fuzz
