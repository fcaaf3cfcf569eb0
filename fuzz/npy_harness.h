#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "tensan/tensor/tensor.h"

namespace tensan::fuzz {

Tensor load_from_memory(const std::string& file);

// Either makes a valid .npy file, which must load as what was put in it, or takes the input for a
// file or a header, which must be refused with an Error or survive being saved and loaded again.
void fuzz_npy(std::span<const uint8_t> input,
              Tensor (*load)(const std::string& file) = load_from_memory);

}  // namespace tensan::fuzz
