// The header of a .npy file: a Python dictionary literal.
#pragma once

#include <string>
#include <string_view>

#include "tensan/tensor/tensor_view.h"

namespace tensan::internal {

struct NpyHeader {
  TensorSpec spec;
  bool byte_swapped = false;  // Relative to this machine.
  bool fortran_order = false;
};

NpyHeader parse_npy_header(std::string_view text);

// For native byte order and C order, without padding.
std::string format_npy_header(const TensorSpec& spec);

}  // namespace tensan::internal
