// The `descr` of a .npy header: anything that numpy.dtype() takes, in NumPy 1 or 2.
#pragma once

#include "tensan/tensor/dtype.h"
#include "tensan/tensor/npy_literal.h"

namespace tensan::internal {

struct StoredDType {
  DType dtype;
  bool byte_swapped;  // Relative to this machine.
};

// Throws Error, with the cause, unless it describes one of our dtypes.
StoredDType parse_descriptor(const Literal& descriptor);

// The `descr` for `dtype` in native byte order, such as "<f8".
std::string format_descriptor(DType dtype);

}  // namespace tensan::internal
